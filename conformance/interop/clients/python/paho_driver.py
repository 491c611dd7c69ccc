"""Drives paho-mqtt for `flowcheck exam client mqtt5`."""

import sys
import threading

from paho.mqtt.client import Client, MQTTMessage, MQTTv5
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

held: dict[int, MQTTMessage] = {}
connected = threading.Semaphore(0)


def say(line: str) -> None:
    sys.stdout.write(line + "\n")
    sys.stdout.flush()


def on_message(_client: Client, _data: None, message: MQTTMessage) -> None:
    held[int(message.payload)] = message
    say(f"message {int(message.payload)}")


_, version, protocol, host, port = input().split()
say("ok" if (version, protocol) == ("1", "mqtt5") else "no")
client = Client(CallbackAPIVersion.VERSION2, "exam", protocol=MQTTv5, manual_ack=True)
client.on_message = on_message
client.on_connect = lambda *_: connected.release()

for line in sys.stdin:
    answer = "ok"
    match line.split():
        case ["limit", limit]:
            client.max_inflight_messages = int(limit)
        case ["connect", window]:
            properties = Properties(PacketTypes.CONNECT)
            properties.ReceiveMaximum = int(window)
            properties.SessionExpiryInterval = 3600
            client.connect(host, int(port), clean_start=False, properties=properties)
            client.loop_start()
            connected.acquire()
        case ["reconnect", _]:
            connected.acquire()  # The client reconnects by itself.
        case ["publish", qos]:
            client.publish("exam", b"m", int(qos))
        case ["subscribe"]:
            client.subscribe("exam", 2)
        case ["ack", number, "0"]:
            client.ack(held[int(number)].mid, held[int(number)].qos)
        case ["drop" | "sync"]:
            pass
        case _:
            answer = "no"
    say(answer)
