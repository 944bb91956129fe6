import dataclasses
import json
from pathlib import Path

import numpy as np
import pytest

from bakery import NAMES, RULES, Expert
from hybrid_envs.names import Names
from hybrid_jax.authoring import belief_controls, controls
from hybrid_jax.authoring.belief_controls import blank, with_control
from hybrid_jax.authoring.belief_file import believed_by_milestone, read_beliefs
from hybrid_jax.authoring.beliefs import RELATIONS
from hybrid_jax.authoring.formats import read_manual
from hybrid_jax.authoring.interview import ask_beliefs
from hybrid_jax.authoring.recording import load_recording, shipped_recording
from hybrid_jax.authoring.word_matching import beliefs_from_words
from hybrid_jax.errors import InputError
from hybrid_jax.language.asking import Asker

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def asker(tmp_path_factory):
    return Asker(Expert(), tmp_path_factory.mktemp("answers"), workers=1, quiet=True)


@pytest.fixture(scope="module")
def guide(asker):
    return ask_beliefs(asker, NAMES)


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_a_saved_guide_opens_as_it_was_even_after_an_editor_has_saved_it(guide, tmp_path):
    guide.save(tmp_path)
    assert load_recording(tmp_path) == guide
    text = (tmp_path / "beliefs.yaml").read_text()
    for encoding in ("utf-8-sig", "utf-16"):
        (tmp_path / "beliefs.yaml").write_text(text, encoding, newline="\r\n")
        assert load_recording(tmp_path) == guide


def test_names_that_mean_something_in_yaml_or_json_stay_names(tmp_path):
    odd = tuple(
        sorted(("no", "none", "1.0", "a: b", "a, b", "#x", " é", "{x}", "needs", "~" * 200))
    )
    guide = with_control(blank(Names(odd, odd, odd)), "random", 0)
    guide.save(tmp_path)
    edit(tmp_path / "beliefs.yaml", "# What", "# Still what")
    assert load_recording(tmp_path) == guide


def test_only_edited_beliefs_become_certain_and_the_guide_says_so(guide, tmp_path):
    guide.save(tmp_path)
    edit(tmp_path / "beliefs.yaml", "{wheat: 3}", "{wheat: 2}")
    edit(tmp_path / "beliefs.yaml", "near: [oven]", "near: [mill]")
    edit(tmp_path / "beliefs.yaml", "sing:\n", "sing:\n  after: bake bread\n")
    corrected = load_recording(tmp_path)
    beliefs = corrected.beliefs()
    assert beliefs.near[0].tolist() == [0.02, 1, 0]
    assert (beliefs.amounts[1, 2], beliefs.needs[1, 2], beliefs.after[5, 0]) == (2, 0.98, 1)
    assert corrected.sources["beliefs"] == "llm, corrected" and corrected.rows == guide.rows

    corrected.save(tmp_path / "run")
    (tmp_path / "run/beliefs.yaml").unlink()
    assert load_recording(tmp_path / "run") == corrected


@pytest.mark.parametrize(
    "needs", ["[flour, wheat]", "flour, wheat", "{flour, wheat: 1}", "[flour: 1.0, wheat]"]
)
def test_needs_may_be_typed_in_several_ways(tmp_path, needs):
    (tmp_path / "b.yaml").write_text(f"sing:\n  needs: {needs}\n  near: none\n  after:\n")
    believed = believed_by_milestone(read_beliefs(tmp_path / "b.yaml", NAMES))
    assert believed["sing"] == {"needs": {"flour": 1, "wheat": 1}}


@pytest.mark.parametrize(
    "text, message",
    [
        ("bake bred: {}", "unknown milestone 'bake bred'; did you mean 'bake bread'"),
        ("sing: {need: [flour]}", "under 'sing': unknown relation 'need'; did you mean 'needs'"),
        ("sing: {needs: [flower]}", "unknown holding 'flower'; did you mean 'flour'"),
        ("sing: {near: [flour]}", "unknown place 'flour'; choose from field, mill, oven"),
        *[(f"sing: {{needs: {{flour: {x}}}}}", "above 0") for x in ("0", "-1", "nan", "1e999")],
        ("sing: {needs: [flour, flour]}", "twice"),
        ("sing: {gives: {flour: 2}}", "only needs have amounts"),
        ("sing: {after: sing}", "after itself"),
        ("sing: {near: [[mill]]}", "list of names"),
        ("sing: [mill]", "indented lines"),
        ("sing:\nnear: [mill]", "indent it"),
    ],
)
def test_a_mistake_in_the_file_is_named(tmp_path, text, message):
    (tmp_path / "b.yaml").write_text(text)
    with pytest.raises(InputError, match=f"b.yaml: .*{message}"):
        read_beliefs(tmp_path / "b.yaml", NAMES)


@pytest.mark.parametrize(
    "old, new, message",
    [
        ('"needs": {"bread"', '"needs": {"cake"', "beliefs on 'cake'"),
        ('"oven": 0.98', '"oven": 1.5', "less than or equal to 1"),
        ("has done it", "is done", "other captions"),
        ("beliefs-1", "beliefs-2", "upgrade hybrid-jax"),
    ],
)
def test_a_damaged_guide_is_refused(guide, tmp_path, old, new, message):
    guide.save(tmp_path)
    edit(tmp_path / "guide.json", old, new)
    with pytest.raises(InputError, match=message):
        load_recording(tmp_path)


def test_a_guide_covers_only_its_own_names_manual_and_goals(guide, asker):
    def named(**changes):
        return dataclasses.replace(NAMES, **changes)

    for_flour = ask_beliefs(asker, named(goal="grind flour"))
    guide.check_covers(named(goal="sing", manual="Bake with\ncare."))
    for_flour.check_covers(named(goal="harvest wheat"))
    for recording, names, message in (
        (guide, named(places=("field", "mill")), "has 'oven' among the places"),
        (guide, named(holdings=(*NAMES.holdings, "yeast")), "without 'yeast'"),
        (guide, named(manual="Bake."), "another manual"),
        (for_flour, named(goal="bake bread"), "does not cover 'bake bread'"),
        (for_flour, NAMES, "does not cover every milestone"),
        (shipped_recording("DoorKey"), NAMES, "Facts need beliefs"),
    ):
        with pytest.raises(InputError, match=f"{message}.*run `hybrid-jax precompute`"):
            recording.check_covers(names)


def test_controls_are_labelled_and_keep_what_they_promise(guide):
    ours = guide.beliefs()
    made = {name: with_control(guide, name, 0) for name in ("blank", "reversed", "random")}
    assert [control.sources["beliefs"] for control in made.values()] == list(made)
    for relation in RELATIONS:
        empty, opposite, drawn = (getattr(c.beliefs(), relation) for c in made.values())
        assert np.isnan(empty).all()
        np.testing.assert_allclose(opposite, 1 - getattr(ours, relation))
        assert np.sum(drawn > 0.5) == np.sum(getattr(ours, relation) > 0.5)
        from_blank = getattr(belief_controls.random_beliefs(blank(NAMES).beliefs(), 0), relation)
        assert np.sum(from_blank > 0.5) == len(NAMES.milestones)
    assert made["random"] == with_control(guide, "random", 0) != with_control(guide, "random", 1)
    zeroed = controls.with_scores(guide, "zero", 0)
    assert (zeroed.sources["scores"], zeroed.rows) == ("zero", guide.rows)


def test_matching_words_reads_plain_sentences():
    manual = (
        "You harvest wheat in the field. To grind flour at a mill, you need three wheat. "
        "To bake bread in the oven, you need flour, and must light the fire."
    )
    believed = believed_by_milestone(beliefs_from_words(dataclasses.replace(NAMES, manual=manual)))
    for milestone in ("harvest wheat", "grind flour", "bake bread"):
        assert believed[milestone] == RULES[milestone]


def test_a_manual_is_the_same_however_it_was_saved(tmp_path):
    path = tmp_path / "manual.txt"
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        path.write_text("Bake é.\n\nSing.\n", encoding, newline="\r\n")
        assert read_manual(path) == "Bake é.\n\nSing."
    for content, message in ((b"Bak\xe9.", "save it as UTF-8"), (b"x" * 200_001, "limit")):
        path.write_bytes(content)
        with pytest.raises(InputError, match=message):
            read_manual(path)


def test_the_shipped_guide_is_a_models_reading_of_the_shipped_manual():
    guide = shipped_recording("Craftax-Classic")
    assert guide.names.manual == read_manual(ROOT / "envs/hybrid_envs/adapters/craftax_manual.txt")
    assert guide.sources["beliefs"] == guide.sources["scores"] == "llm"
    assert guide.rows.keys() == guide.scores.by_subgoal.keys() == set(guide.names.milestones)
    assert guide.questions + 11 * len(guide.rows) <= 1500


def test_a_model_that_knows_craftax_is_read_without_loss_in_under_1500_calls(tmp_path):
    names = shipped_recording("Craftax-Classic").names
    rules = believed_by_milestone(
        read_beliefs(ROOT / "benchmarks/manuals/craftax-true.yaml", names)
    )
    asker = Asker(Expert(rules), tmp_path, workers=1, quiet=True)
    guide = ask_beliefs(asker, names)
    assert believed_by_milestone(guide.beliefs()) == rules and asker.calls < 1500
    assert json.loads(guide.to_json()) == guide.model_dump(mode="json")
