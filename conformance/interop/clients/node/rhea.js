// Drives rhea for `flowcheck exam client amqp10`.
import { createInterface } from "node:readline";
import { setImmediate } from "node:timers/promises";
import rhea from "rhea";

const held = new Map();
const senders = new Map();
let address, connection, session;

rhea.on("message", ({ message, delivery }) => {
  held.set(String(message.body.content), delivery);
  console.log(`message ${message.body.content}`);
});
rhea.on("receiver_error", ({ receiver }) => console.error(receiver.error.condition));
// Every message has been handed over, so a drain may end.
rhea.on("sender_draining", ({ sender }) => sender.set_drained(true));

const moves = {
  exam(version, protocol, host, port) {
    address = { host, port: Number(port) };
    return version === "1" && protocol === "amqp10" ? "ok" : "no";
  },
  connect: () => void (connection = rhea.connect({ ...address, reconnect: false })),
  begin(window) {
    session = connection.create_session({ incoming: Number(window) });
    session.begin();
  },
  sender: (link) => void senders.set(link, session.open_sender(link)),
  receiver(link, window) {
    session.open_receiver({ source: link, credit_window: Number(window), autoaccept: false });
  },
  send(link, size) {
    senders.get(link).send({ body: rhea.message.data_section(Buffer.alloc(Number(size))) });
  },
  ack: (number) => void held.get(number).accept(),
  sync: () => setImmediate(),
};

for await (const line of createInterface({ input: process.stdin })) {
  const [move, ...words] = line.split(" ");
  console.log(move in moves ? ((await moves[move](...words)) ?? "ok") : "no");
}
process.exit();
