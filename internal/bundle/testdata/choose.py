"""Prints what a bundle chooses and plans for each query on stdin, as JSON."""

import dataclasses
import json
import sys

from tuna_bundle import Bundle, Card, NotInBundleError

bundle, answers = Bundle(sys.argv[1]), []
for query in json.load(sys.stdin):
    card, problem = Card(*(query["GPU"][key] for key in ("name", "arch", "sms"))), query["Problem"]
    try:
        family = bundle.family(query["Kernel"], card.arch, problem)
        choice = dataclasses.asdict(family.choose(card, problem))
        answers.append({**choice, "packing": dataclasses.asdict(family.packing(card, problem))})
    except (NotInBundleError, ValueError) as error:
        answers.append({"error": str(error)})
json.dump(answers, sys.stdout, default=lambda scalar: f"0x{scalar.hex()}")
