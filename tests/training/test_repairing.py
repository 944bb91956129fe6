"""Training through `Facts`: what is learned, what is stored, and what stays guaranteed."""

import dataclasses
import json

import jax
import numpy as np
import pytest

import hybrid_jax
from bakery import Expert
from hybrid_jax.assembly import assemble, configure
from hybrid_jax.authoring.belief_tables import with_plan
from hybrid_jax.authoring.chaining import chain
from hybrid_jax.authoring.weighing import Knowledge
from hybrid_jax.errors import InputError
from hybrid_jax.storage.metrics import read_rows, write_rows
from hybrid_jax.training import runner
from hybrid_jax.training.rows import rows_of
from mine import FACTS, NAMES, TRUE_RULES, Mine
from support import row, shaping_settings

pytestmark = pytest.mark.filterwarnings("ignore:in . of . seeds")
OBJECTS = {"env": Mine(), "captioner": FACTS}
SETTINGS = OBJECTS | {"steps": 60_000, "seed": 1, "seeds": 2, "eval_episodes": 64, "quiet": True}
TRUE_PLAN = ["chop wood ×2, at forest", "make pick, at bench", "dig gold, at quarry"]


def versions_in(run):
    return [json.loads(line) for line in (run / "guide/versions.jsonl").read_text().splitlines()]


def same(first, second):
    return jax.tree.all(jax.tree.map(np.array_equal, first, second))


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    """A run from blank beliefs, with its folder and how often its update was traced."""
    out, traced, advance = tmp_path_factory.mktemp("runs") / "blank", [], runner._advance
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(runner, "_advance", lambda *given: traced.append(1) or advance(*given))
        return hybrid_jax.train(**SETTINGS, out=out), out, len(traced)


def test_experience_alone_finds_the_rules_with_one_program_and_ends_on_the_exact_objective(learned):
    result, out, traced = learned
    summary, versions = result.summary, versions_in(out)
    assert summary["guide"]["beliefs"] == "blank" and summary["llm_calls"] == 0
    assert summary["final_plans"] == [TRUE_PLAN] * 2 and versions[-1]["beliefs"] == TRUE_RULES
    assert min(summary["success"]) > 0.95 and summary["horizon"] == [1, 1]
    assert traced == 1 and len(versions) == 2 + sum(summary["repairs"]) > 4
    assert max(version["step"] for version in versions) <= 0.9 * summary["steps"]
    assert hybrid_jax.evaluate(out, **OBJECTS)["return"] == summary["return"]


def test_a_resume_is_exact_and_evaluating_changes_nothing(learned, tmp_path):
    def stop(rows):
        if rows[0]["step"] > 20_000:
            raise KeyboardInterrupt

    settings = SETTINGS | {"out": tmp_path, "checkpoint_seconds": 0, "eval_every": 5000}
    with pytest.raises(KeyboardInterrupt):
        hybrid_jax.train(**settings, callback=stop)
    resumed = hybrid_jax.train(**settings, resume=True)
    assert same(resumed.params, learned[0].params)
    assert read_rows(tmp_path / "metrics.csv") == resumed.metrics
    assert versions_in(tmp_path) == versions_in(learned[1])


def test_a_seed_learns_from_nobody_else(learned):
    beside_another = hybrid_jax.train(**SETTINGS | {"seed": 2}).params
    assert same(row(beside_another, 0), row(learned[0].params, 1))


def test_a_runs_last_guide_is_certified_and_a_rule_that_is_not_invariant_is_caught(learned):
    certificate = hybrid_jax.certify(learned[1], seed=2, scale=20, layouts=200, **OBJECTS)
    assert certificate.invariant and certificate.start_states == 9
    assert f"after {learned[0].summary['repairs'][1]} repairs" in certificate.guide["plans"]
    bonus = hybrid_jax.certify(learned[1], shaping="paper", scale=20, layouts=200, **OBJECTS)
    assert not bonus.invariant
    with pytest.raises(InputError, match="has seeds 1 to 2"):
        hybrid_jax.certify(learned[1], seed=0, **OBJECTS)


def test_shaping_telescopes_across_swaps_of_the_tables():
    guided, blank = assemble(*configure(None, OBJECTS))
    true = assemble(*configure(None, OBJECTS | {"llm": Expert(TRUE_RULES)}))[1]
    plans = [chain(Knowledge.untested(recording.beliefs())) for recording in (blank, true)]
    settings, key = shaping_settings(scale=3, period=4, budget=5), jax.random.PRNGKey(0)
    state, total, potentials = guided.begin(Mine().reset(key) | {"place": np.int32(0)}), 0, set()
    first = float(state.progress.potential)
    for time, action in enumerate([2, 2, 1, 1, 1, 2, 1, 1, 2, 1, 1, 1, 2]):
        guided = guided.replace(guide=with_plan(guided.guide, plans[time // 2 % 2], time // 2))
        state, step = guided.step(state, action, key, settings)
        total += 0.99**time * guided.shaped(0, step.change, settings)
        potentials.add(float(state.progress.potential))
    assert step.outcome.success and len(potentials) > 6 and first > 0
    assert total == pytest.approx(-3 * first, abs=1e-5)


class Replanner(Expert):
    """Believes that gold needs water and a stay at the well, and thinks again when told so."""

    def __init__(self, fails=False):
        wrong = TRUE_RULES | {"dig gold": {"near": ["well"], "needs": {"water": 1}}}
        super().__init__(wrong, self.replan, name=f"replanner {fails}")
        self.fails = fails

    def replan(self, last_line):
        if last_line == "Plan:" and self.fails:
            raise ConnectionError("the server is gone")
        return last_line == "Plan:" and '["make pick", "dig gold"]'


@pytest.mark.parametrize("fails", [False, True])
def test_a_stall_asks_the_model_again_and_a_failing_server_stops_nothing(
    fails, tmp_path, monkeypatch, recwarn
):
    monkeypatch.setenv("HYBRID_JAX_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("hybrid_jax.authoring.chaining.STALL", 10)  # before chance finds any gold
    llm = Replanner(fails)
    summary = hybrid_jax.train(**SETTINGS, llm=llm, out=tmp_path / "run").summary
    replans = [r.messages[0][1] for r in llm.asked if r.messages[0][1].endswith("Plan:")]
    advised = [version["advice"].get("dig gold") for version in versions_in(tmp_path / "run")]
    said = [message for message in summary["warnings"] if "the server is gone" in message]
    assert summary["guide"]["beliefs"] == "llm" and summary["steps"] > 59_000
    assert 'It has managed "chop wood" at forest and got wood' in replans[0]
    assert FACTS.manual in replans[0] and len(set(replans)) == len(replans)
    if fails:
        assert len(replans) == 1 and said[0] in [str(warning.message) for warning in recwarn]
    else:
        assert ["make pick"] in advised and not said and summary["llm_calls"] == len(llm.asked)


def test_a_run_that_never_wins_says_where_its_warm_up_ended():
    with pytest.warns(UserWarning, match=r"ended at h = 0\.9, short of the exact objective"):
        summary = hybrid_jax.train(**SETTINGS, learning_rate=0).summary
    assert summary["horizon"] == [0.9, 0.9] and "h = 0.9" in summary["warnings"][-1]


def test_milestones_alone_and_a_goal_of_the_users_choice_train():
    facts = dataclasses.replace(FACTS, holdings=None, distances=None)
    settings = SETTINGS | {"captioner": facts, "seeds": 1, "goal": "make pick"}
    summary = hybrid_jax.train(**settings).summary
    assert summary["final_plans"] == [["chop wood", "make pick"]] and summary["success"][0] > 0.95
    assert list(summary["milestones"]) == list(NAMES.milestones)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (OBJECTS | {"oracle": "llm"}, "Facts has no use for oracle"),
        (OBJECTS | {"planner": print}, "Facts has no use for planner"),
        (OBJECTS | {"plans": "scripted"}, "no solver"),
        (OBJECTS | {"plans": "reversed"}, "no beliefs to reverse"),
        (OBJECTS | {"method": "ppo", "llm": "ollama:any"}, "plain PPO has no use for llm"),
        (OBJECTS | {"manual": "rules.txt"}, "no use for manual"),
        ({"llm": "ollama:any"}, "llm needs Facts"),
        ({"repair": True}, "repair works on beliefs"),
        ({"plans": "blank"}, "plans: blank works on beliefs"),
    ],
)
def test_what_cannot_be_honoured_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        hybrid_jax.train(**settings)


def test_a_pure_function_cannot_repair_and_says_so():
    with pytest.raises(InputError, match="make_train cannot learn beliefs"):
        hybrid_jax.make_train(**OBJECTS)


def test_a_guide_that_leads_nowhere_is_given_up():
    rows = hybrid_jax.train(**SETTINGS | {"steps": 300_000, "learning_rate": 0}).metrics
    assert [(row["trust"], row["horizon"]) for row in rows[-2:]] == [(0, 1)] * 2


def test_a_manual_in_a_file_takes_the_place_of_the_facts_own(tmp_path):
    (tmp_path / "rules.txt").write_text("To dig gold at the quarry, you need water.")
    settings = OBJECTS | {"manual": tmp_path / "rules.txt", "plans": "words"}
    rows = assemble(*configure(None, settings))[1].rows
    assert rows["dig gold"].believed("needs") == ["water"]


def test_milestones_of_any_names_have_columns_that_read_back(tmp_path):
    names = ("Open door", "open_door", "open; door", 'say "é", twice', "?")
    sums = {"episodes": [8]} | {f"reached {name}": [i] for i, name in enumerate(names)}
    rows = rows_of([{"seed": 0}], 64, 1, sums, None, [0])
    write_rows(tmp_path / "metrics.csv", rows)
    assert read_rows(tmp_path / "metrics.csv") == rows
    assert list(rows[0].values())[-6:-1] == [i / 8 for i in range(5)]


def test_c_grows_with_rewards_that_would_drown_it_unless_it_is_given():
    class Tiring(Mine):
        def step(self, state, action, key):
            after, outcome = super().step(state, action, key)
            return after, outcome._replace(reward=outcome.reward - 3)

    def scale(**settings):
        return configure(None, OBJECTS | settings)[0].scale

    assert (scale(), scale(env=Tiring()), scale(env=Tiring(), scale=1)) == (1, 300, 1)


def test_another_learner_gets_a_task_that_has_no_way_to_change_its_time_limit():
    pytest.importorskip("gymnax")
    env, params = hybrid_jax.make_gymnax(**OBJECTS, llm=Expert(TRUE_RULES))
    key, short = jax.random.key(0), params.replace(max_steps_in_episode=1)
    state = env.reset(key, params)[1]
    assert [env.step(key, state, 0, each)[4] for each in (params, short)] == [False, True]
    assert params.knobs.horizon == 1
    with pytest.raises(ValueError, match="end after 60 steps"):
        env.reset(key, params.replace(max_steps_in_episode=61))
