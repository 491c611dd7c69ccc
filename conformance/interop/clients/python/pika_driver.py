"""Drives pika for `flowcheck exam client amqp091`."""

import queue
import sys
import threading

import pika
from pika.spec import Basic

tags: dict[int, int] = {}
lines: queue.SimpleQueue[str] = queue.SimpleQueue()


def on_message(_channel: object, method: Basic.Deliver, _properties: object, body: bytes) -> None:
    tags[int(body)] = method.delivery_tag or 0
    print("message", int(body), flush=True)


def read_lines() -> None:
    while line := sys.stdin.readline():
        lines.put(line)
    lines.put("")


_, version, protocol, host, port = input().split()
print("ok" if (version, protocol) == ("1", "amqp091") else "no", flush=True)
input()  # The first move is `connect`.
connection = pika.BlockingConnection(pika.ConnectionParameters(host, int(port)))
channel = connection.channel()
print("ok", flush=True)
threading.Thread(target=read_lines, daemon=True).start()

while True:
    connection.process_data_events(0.005)
    if lines.empty():
        continue
    answer = "ok"
    match lines.get().split():
        case []:
            break
        case ["consume", window] if int(window) > 0xFFFF:
            answer = "no the window does not fit prefetch-count"
        case ["consume", window]:
            channel.basic_qos(prefetch_count=int(window))
            channel.basic_consume("exam", on_message)
        case ["window", window]:
            channel.basic_qos(prefetch_count=int(window))
        case ["ack", number]:
            channel.basic_ack(tags[int(number)])
        case ["nack-all"]:
            channel.basic_nack(0, multiple=True)
        case ["recover", requeue]:
            channel.basic_recover(requeue=requeue == "1")
        case ["sync"]:
            pass
        case _:
            answer = "no"
    print(answer, flush=True)
