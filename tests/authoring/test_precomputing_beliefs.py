import pytest

import hybrid_envs
import hybrid_jax
from bakery import NAMES, Expert
from hybrid_jax.authoring.recording import load_recording
from hybrid_jax.errors import InputError
from own_tasks import Corridor

FACTS = hybrid_envs.Facts(
    manual=NAMES.manual,
    milestones=lambda state: dict.fromkeys(NAMES.milestones, state["place"] > 0),
    holdings=lambda state: dict.fromkeys(NAMES.holdings, state["place"]),
    distances=lambda state: dict.fromkeys(NAMES.places, state["place"]),
)
GRID = {"env": "MiniGrid-Empty-5x5-v0", "captioner": None, "goal": None}


@pytest.fixture
def record(tmp_path):
    def record(llm=None, **options):
        options = {"env": Corridor(), "captioner": FACTS, "goal": "bake bread"} | options
        options["cache"] = tmp_path / "cache"
        return hybrid_jax.precompute(llm=llm or Expert(), out=tmp_path / "g", quiet=True, **options)

    return record


def test_the_report_shows_beliefs_plan_and_malformed_replies(record, tmp_path):
    odd = {'To "bake bread", must you be at "mill"?': "Hm\x1b[2J"}
    vetting = record(Expert(override=odd.get))
    beliefs, _, plan = str(vetting).partition("\nPlan\n")
    assert "  grind flour: needs 3 wheat; near mill; gives flour\n" in beliefs
    assert plan.index("harvest wheat") < plan.index("grind flour") < plan.index("bake bread")
    assert "sing" not in beliefs and vetting.malformed == 1
    assert "Hm" in plan and "\x1b" not in plan
    assert load_recording(tmp_path / "g") == vetting.recording


def test_a_users_edits_are_never_overwritten(record, tmp_path):
    record()
    path = tmp_path / "g/beliefs.yaml"
    path.write_text(edited := path.read_text().replace("wheat: 3", "wheat: 5") + "# mine\n")
    again = record()
    assert again.calls == 0 and "llm, corrected" in str(again) and "5 wheat" in str(again)

    other = Expert(name="other")
    with pytest.raises(InputError, match="different guide"):
        record(other, goal="sing")
    assert not other.asked
    with pytest.raises(InputError, match="different guide"):
        record(other)
    with pytest.raises(InputError, match="different guide"):
        record(**GRID, plans="scripted")
    (tmp_path / "g/guide.json").unlink()
    with pytest.raises(InputError, match="no guide.json"):
        record()
    assert path.read_text() == edited


def test_a_goal_a_manual_and_prompts_are_honoured(record, tmp_path):
    (tmp_path / "manual.txt").write_text("Mind the {name}.\n")
    (tmp_path / "prompts.yaml").write_text("score: 'Near {subgoal}? {state}'")
    llm, files = Expert(), {"manual": tmp_path / "manual.txt", "prompts": tmp_path / "prompts.yaml"}
    guide = record(llm, goal="Light_Fire", **files).recording
    assert (guide.names.goal, guide.names.manual) == ("light fire", "Mind the {name}.")
    texts = [request.messages[-1][1] for request in llm.asked]
    assert "Mind the {name}." in texts[0] and "Near light fire? The agent has done it." in texts


@pytest.mark.parametrize(
    "options, message",
    [
        ({"plans": "scripted"}, "plans has no meaning"),
        ({"free_text": True}, "free-text has no meaning"),
        ({"keep_ungrounded": True}, "keep-ungrounded has no meaning"),
        ({"embedding_size": 16}, "embedding-size has no meaning"),
        ({"embedder": len}, "embedder has no meaning"),
        ({"goal": "bake bred"}, "did you mean 'bake bread'"),
        ({"manual": "You bake."}, "manual names a text file"),
        ({"prompts": "configs/paper/prompts.yaml"}, "only the score prompt"),
        (GRID | {"manual": "m"}, "manual is only for a task with Facts"),
        (GRID | {"goal": "win"}, "goal is only for a task with Facts"),
    ],
)
def test_what_cannot_be_honoured_is_refused_before_any_call(record, options, message, request):
    if "prompts" in options:
        options = {"prompts": request.config.rootpath / options["prompts"]}
    llm = Expert()
    with pytest.raises(InputError, match=message):
        record(llm, **options)
    assert not llm.asked
