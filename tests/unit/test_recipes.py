"""What a change remakes, by the recipes of the stock image."""

from functools import cache

import pytest
from msgspec.structs import replace

from rayflake.model.project import load_project
from rayflake.plan.planner import make_plan
from rayflake.plan.recipe.image import recipes_for
from rayflake_core.errors import UserError
from support.nix import ROOT


@cache
def stock():
    return make_plan(load_project(ROOT))


def changed(plan, kind="eks"):
    return {each.name for each in recipes_for(plan, kind).layers if each not in recipes_for(stock(), "eks").layers}


def with_package(name, **changes):
    packages = (each if each.name != name else changes and replace(each, **changes) for each in stock().packages)
    return replace(stock(), packages=tuple(filter(None, packages)))


def test_a_package_changes_its_own_recipe_and_the_inventorys():
    assert changed(with_package("ray", sha256="0" * 64)) == {"ray", "inventory"}


def test_the_platform_a_label_and_a_variable_change_the_top_alone():
    settings = replace(stock().settings, labels={"a": "b"}, environment={"A": "b"})
    assert changed(replace(stock(), settings=settings)) == changed(stock(), "ec2") == {"inventory"}


@pytest.mark.parametrize("kind", ["eks", "eks-efa", "ec2-efa"])
def test_only_an_efa_image_turns_off_huge_pages_and_hides_infiniband(kind):
    variables = recipes_for(stock(), kind).layers[-1].environment.stock
    expected = ("0", "rdmap") if kind.endswith("-efa") else (None, None)
    assert (variables.get("FI_EFA_USE_HUGE_PAGE"), variables.get("NCCL_IB_HCA")) == expected


@pytest.mark.parametrize(
    ("name", "changes", "reason"),
    [
        ("nvidia-nvvm", {"version": "14.0.1"}, "cannot work with nvidia-nvvm 14.0"),
        ("nvidia-nvml-dev", {}, r'lacks nvidia-nvml-dev. Add "cuda-toolkit\['),
    ],
)
def test_an_efa_image_needs_a_whole_toolkit(name, changes, reason):
    with pytest.raises(UserError, match=reason):
        recipes_for(with_package(name, **changes), "eks-efa")
