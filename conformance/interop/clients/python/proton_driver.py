"""Drives Qpid Proton for `flowcheck exam client amqp10`."""

import sys
import threading
from typing import Any

from proton import Delivery, Event, Message, Sender
from proton.handlers import MessagingHandler
from proton.reactor import ApplicationEvent, Container, EventInjector

FRAME_SIZE = 1024
held: dict[int, Delivery] = {}
senders: dict[str, Sender] = {}


class Receiving(MessagingHandler):
    def on_message(self, event: Event) -> None:
        number = int(bytes(event.message.body))
        assert event.delivery is not None
        held[number] = event.delivery
        print("message", number, flush=True)

    def on_link_error(self, event: Event) -> None:
        """The default closes the whole connection."""


class Driver(MessagingHandler):
    def on_link_flow(self, event: Event) -> None:
        if event.sender is not None and not event.sender.queued:
            event.sender.drained()

    def on_move(self, event: ApplicationEvent) -> None:
        answer = "ok"
        match event.subject.split():
            case ["connect"]:
                url = f"amqp://{host}:{port}"
                self.connection = container.connect(url, reconnect=False, max_frame_size=FRAME_SIZE)
            case ["begin", window, _]:
                self.session: Any = self.connection.session()
                self.session.incoming_capacity = int(window) * FRAME_SIZE
                self.session.open()
            case ["sender", link, _]:
                senders[link] = container.create_sender(self.session, link)
            case ["receiver", link, window]:
                handler = Receiving(prefetch=int(window), auto_accept=False)
                container.create_receiver(self.session, link, handler=handler)
            case ["send", link, size]:
                senders[link].send(Message(body=bytes(int(size))))
            case ["ack", number]:
                self.accept(held[int(number)])
            case ["sync"]:
                pass
            case _:
                answer = "no"
        print(answer, flush=True)


_, version, protocol, host, port = input().split()
print("ok" if (version, protocol) == ("1", "amqp10") else "no", flush=True)
container = Container(Driver(prefetch=0))
moves = EventInjector()
container.selectable(moves)
threading.Thread(target=container.run, daemon=True).start()
for line in sys.stdin:
    moves.trigger(ApplicationEvent("move", subject=line))
