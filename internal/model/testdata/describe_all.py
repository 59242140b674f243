"""Lists the weights of many configs in one process, since importing transformers takes seconds.

It reads {name: config} on stdin. A config that is only a model_type becomes that type's default.
"""

import json
import sys

import transformers

sys.path.insert(0, "../../python/src")
from tuna_torch.models.outline_weights import describe

answers = {}
for name, config in json.load(sys.stdin).items():
    text = json.dumps(config)
    if list(config) == ["model_type"]:
        text = transformers.CONFIG_MAPPING[config["model_type"]]().to_json_string(use_diff=False)
    try:
        answers[name] = {"config": text, "model": describe(text)}
    except Exception as error:
        answers[name] = {"error": repr(error)}
print(json.dumps(answers))
