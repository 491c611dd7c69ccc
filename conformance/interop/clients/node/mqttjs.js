// Drives MQTT.js for `flowcheck exam client mqtt5`.
import { createInterface } from "node:readline";
import { setImmediate } from "node:timers/promises";
import mqtt from "mqtt";

const held = new Map();
let address, client, reconnected;

// The client's own `connect` event comes only once every resent message has been acknowledged.
const connected = () => new Promise((resolve) => client.once("packetreceive", () => resolve()));

const moves = {
  exam(version, protocol, host, port) {
    address = { host, port: Number(port) };
    return version === "1" && protocol === "mqtt5" ? "ok" : "no";
  },
  async connect(window) {
    const properties = { receiveMaximum: Number(window), sessionExpiryInterval: 3600 };
    const session = { clientId: "exam", clean: false, reconnectPeriod: 200, resubscribe: false };
    client = mqtt.connect({ ...address, ...session, protocolVersion: 5, properties });
    client.on("error", (error) => console.error(error.message));
    // The client acknowledges when `done` is called.
    client.handleMessage = (packet, done) => {
      if (packet.qos === 0) done();
      else held.set(String(packet.payload), done);
      console.log(`message ${packet.payload}`);
    };
    await connected();
  },
  // The client reconnects by itself.
  drop: () => void (reconnected = connected()),
  reconnect: async () => void (await reconnected),
  publish: (qos) => void client.publish("exam", "m", { qos: Number(qos) }),
  subscribe: () => void client.subscribe("exam", { qos: 2 }),
  ack: (number, reason) => (reason === "0" ? void held.get(number)() : "no"),
  sync: () => setImmediate(),
};

for await (const line of createInterface({ input: process.stdin })) {
  const [move, ...words] = line.split(" ");
  console.log(move in moves ? ((await moves[move](...words)) ?? "ok") : "no");
}
process.exit();
