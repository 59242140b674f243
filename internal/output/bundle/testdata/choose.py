"""Prints what a bundle chooses and plans for each query on stdin, as JSON."""

import dataclasses
import json
import sys

from tuna_bundle import GPU, Bundle, NotInBundleError

bundle = Bundle(sys.argv[1])
answers = []
for query in json.load(sys.stdin):
    gpu = query["GPU"]
    card = GPU(name=gpu["name"], arch=gpu["arch"], sms=gpu["sms"])
    problem = query["Problem"]
    try:
        family = bundle.family(query["Kernel"], card.arch, problem)
        choice = dataclasses.asdict(family.choose(card, problem))
        answers.append({**choice, "packing": dataclasses.asdict(family.packing(card, problem))})
    except (NotInBundleError, ValueError) as error:
        answers.append({"error": str(error)})
json.dump(answers, sys.stdout, default=lambda scalar: f"0x{scalar.hex()}")
