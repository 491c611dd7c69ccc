"""Puts each client through the exam, and compares its outcomes with its record.

`.ci/exam` runs this, once it has installed and built the clients.
"""

import argparse
import difflib
import json
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
FLOWCHECK = HERE.parents[2] / "target/debug/flowcheck"
BUILT = HERE.parent / "target/debug"

# Each client's protocol, and its driver.
CLIENTS: dict[str, tuple[str, list[str | Path]]] = {
    "mqtt5-flow": ("mqtt5", [BUILT / "mqtt5-flow-driver"]),
    "paho-mqtt": ("mqtt5", [sys.executable, HERE / "python/paho_driver.py"]),
    "MQTT.js": ("mqtt5", ["node", HERE / "node/mqttjs.js"]),
    "rumqttc": ("mqtt5", [BUILT / "rumqttc-driver"]),
    "amqp10-flow": ("amqp10", [BUILT / "amqp10-flow-driver"]),
    "rhea": ("amqp10", ["node", HERE / "node/rhea.js"]),
    "qpid-proton": ("amqp10", [sys.executable, HERE / "python/proton_driver.py"]),
    "fe2o3-amqp": ("amqp10", [BUILT / "fe2o3-driver"]),
    "amqp091-qos": ("amqp091", [BUILT / "amqp091-qos-driver"]),
    "pika": ("amqp091", [sys.executable, HERE / "python/pika_driver.py"]),
    "amqplib": ("amqp091", ["node", HERE / "node/amqplib.js"]),
    "lapin": ("amqp091", [BUILT / "lapin-driver"]),
}

Scenario = dict[str, Any]


def examine(client: str) -> list[Scenario]:
    protocol, driver = CLIENTS[client]
    command = [FLOWCHECK, "--json", "exam", "client", protocol, "--", *driver]
    run = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    if not run.stdout:
        sys.exit(2)
    scenarios: list[Scenario] = json.loads(run.stdout)["scenarios"]
    return scenarios


def line_of(scenario: Scenario) -> str:
    """A record has no counts, as how far a client overruns can depend on timing."""
    line = f"{scenario['outcome']:8}{scenario['role']}/{scenario['name']}"
    if failure := scenario["failure"]:
        check = failure["check"]
        return f"{line}: {check['fact']} ({check['basis']}, {check['section']})\n"
    return f"{line}: {scenario['reason']}\n" if scenario["reason"] else f"{line}\n"


def main() -> int:
    parser = argparse.ArgumentParser(".ci/exam")
    parser.add_argument("--json", action="store_true", help="print the outcomes as JSON")
    parser.add_argument("--update", action="store_true", help="write the records anew")
    parser.add_argument("clients", nargs="*", metavar="CLIENT", help=", ".join(CLIENTS))
    arguments = parser.parse_args()
    if unknown := set(arguments.clients) - set(CLIENTS):
        parser.error(f"no client is named {min(unknown)}; there are {', '.join(CLIENTS)}")

    results, status = [], 0
    for client in arguments.clients or CLIENTS:
        began = time.monotonic()
        scenarios = examine(client)
        names = {
            outcome: [scenario["name"] for scenario in scenarios if scenario["outcome"] == outcome]
            for outcome in ("passed", "failed", "skipped")
        }
        results.append({"client": client, "protocol": CLIENTS[client][0], **names})
        counts = ", ".join(f"{len(names[outcome])} {outcome}" for outcome in names)
        summary = f"{client}: {counts} in {time.monotonic() - began:.0f} s"
        print(summary, file=sys.stderr if arguments.json else sys.stdout, flush=True)

        record, lines = HERE / "records" / f"{client}.txt", [line_of(it) for it in scenarios]
        if sum(map(len, names.values())) < len(scenarios):
            status = 2
        elif arguments.update:
            record.write_text("".join(lines))
        elif lines != (recorded := record.read_text().splitlines(keepends=True)):
            sys.stderr.writelines(difflib.unified_diff(recorded, lines, record.name, "now", n=0))
            status = max(status, 1)
    if arguments.json:
        print(json.dumps(results, indent=2))
    return status


if __name__ == "__main__":
    sys.exit(main())
