// Drives amqplib for `flowcheck exam client amqp091`.
import { createInterface } from "node:readline";
import { setImmediate } from "node:timers/promises";
import amqplib from "amqplib";

const held = new Map();
let address, connection, channel, wanted, reconnected;

async function consume() {
  const own = channel;
  await own.prefetch(wanted);
  await own.consume("exam", (message) => {
    held.set(String(message.content), () => own.ack(message));
    console.log(`message ${message.content}`);
  });
}

// The client calls this for each connection that it makes.
async function setup(model) {
  channel = await model.createChannel();
  if (wanted !== undefined) await consume();
}

const moves = {
  exam(version, protocol, hostname, port) {
    address = { hostname, port: Number(port) };
    return version === "1" && protocol === "amqp091" ? "ok" : "no";
  },
  async connect() {
    connection = await amqplib.connect(address, { recovery: { setup } });
    connection.on("error", (error) => console.error(error.message));
  },
  drop: () => void (reconnected = new Promise((resolve) => connection.once("connect", resolve))),
  reconnect: async () => void (await reconnected),
  async consume(window) {
    wanted = Number(window);
    if (wanted > 0xffff) return "no the window does not fit prefetch-count";
    await consume();
  },
  window: async (window) => void (await channel.prefetch(Number(window))),
  ack(number) {
    try {
      held.get(number)();
    } catch (refusal) {
      console.error(refusal.message);
    }
  },
  "nack-all": () => void channel.nackAll(),
  recover: async (requeue) => (requeue === "1" ? void (await channel.recover()) : "no"),
  sync: () => setImmediate(),
};

for await (const line of createInterface({ input: process.stdin })) {
  const [move, ...words] = line.split(" ");
  console.log(move in moves ? ((await moves[move](...words)) ?? "ok") : "no");
}
process.exit();
