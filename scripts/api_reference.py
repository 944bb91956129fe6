"""Builds the API reference from the docstrings, into the folder site/."""

from pathlib import Path

import pdoc
import pdoc.render

import hybrid_envs
import hybrid_jax

# The classes that public functions return or take, and that a user does not import by name.
MODULES = """
    hybrid_jax.errors hybrid_jax.analysis.agent hybrid_jax.analysis.policy hybrid_jax.training.train
    hybrid_jax.exact.certificate hybrid_jax.language.llm hybrid_jax.ppo.memory
    hybrid_jax.ppo.network hybrid_envs.captions hybrid_envs.subgoals
"""

for package in hybrid_jax, hybrid_envs:  # their names are loaded on first use
    vars(package).update({name: getattr(package, name) for name in package.__all__})
pdoc.render.configure(docformat="google", show_source=False)
pdoc.pdoc("hybrid_jax", "hybrid_envs", *MODULES.split(), output_directory=Path("site"))
