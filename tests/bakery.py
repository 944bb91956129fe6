"""A small task's names and rules, and a scripted stand-in for a model that knows those rules."""

import json
import re

from hybrid_envs.names import Names
from hybrid_jax.language.llm import Reply

RULES = {
    "bake bread": {
        "needs": {"flour": 1},
        "near": ["oven"],
        "after": ["light fire"],
        "gives": ["bread"],
    },
    "grind flour": {"needs": {"wheat": 3}, "near": ["mill"], "gives": ["flour"]},
    "harvest wheat": {"near": ["field"], "gives": ["wheat"]},
    "light fire": {},
    "raise mill": {"builds": ["mill"]},
    "sing": {},
}
NAMES = Names(
    tuple(RULES), ("bread", "flour", "wheat"), ("field", "mill", "oven"), manual="Bake with care."
)
WORDS = {
    "do you need": "needs",
    "be at": "near",
    "first": "after",
    "give": "gives",
    "build": "builds",
}


class Expert:
    """Answers from `rules` in plain words, except where `override` gives a reply."""

    def __init__(self, rules=RULES, override=lambda question: None, name="scripted"):
        self.rules, self.override, self.identity, self.asked = rules, override, {"model": name}, []

    def ask(self, request):
        self.asked.append(request)
        question = request.messages[-1][1].rpartition("\n")[2]
        reply = self.override(question) or self.answer(question)
        return reply if isinstance(reply, Reply) else Reply(reply)

    def answer(self, question):
        if not (quoted := re.findall(r'"(.*?)"', question)):  # a score or a done flag
            return "no" if re.search("far|not", question) else "yes"
        relation = next(relation for words, relation in WORDS.items() if words in question)
        holders = [name for name, row in self.rules.items() if quoted[-1] in row.get(relation, ())]
        if question.startswith("Which"):
            return json.dumps(holders or ["none"])
        if "how many" in question:
            return str(self.rules[quoted[0]]["needs"][quoted[1]])
        return "Yes" if quoted[0] in holders else "No"
