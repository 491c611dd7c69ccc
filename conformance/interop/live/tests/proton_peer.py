"""One end of one link, on Qpid Proton. It listens on loopback and prints its port.

As a sender it has COUNT messages, of which every tenth takes several frames, and it answers drains.
As a receiver it keeps a prefetch of 7. At the end it prints how many messages were accepted.
"""
import socket
import sys

from proton import Message
from proton.handlers import MessagingHandler
from proton.reactor import Container

COUNT = int(sys.argv[1])


class Peer(MessagingHandler):
    def __init__(self):
        super().__init__(prefetch=7)
        self.sent = self.accepted = 0

    def on_start(self, event):
        with socket.socket() as trial:
            trial.bind(("127.0.0.1", 0))
            port = trial.getsockname()[1]
        self.listener = event.container.listen(f"127.0.0.1:{port}")
        print(port, flush=True)

    def on_sendable(self, event):
        self.on_link_flow(event)

    def on_link_flow(self, event):
        link = event.link
        if not link.is_sender:
            return
        while link.credit > 0 and self.sent < COUNT:
            link.send(Message(body=b"x" * (10 if self.sent % 10 else 2000)))
            self.sent += 1
        if self.sent == COUNT:
            link.drained()

    def on_accepted(self, event):
        self.accepted += 1

    def on_message(self, event):
        self.accepted += 1

    def on_transport_closed(self, event):
        print(self.accepted, flush=True)
        self.listener.close()
        event.container.stop()


Container(Peer()).run()
