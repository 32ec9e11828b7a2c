"""Which changes can be shipped to a running cluster."""

import pytest
from msgspec.structs import replace

from rayflake.jobs.ray_api.contents import Contents, Wheel, differences, wheels_to_hide, wheels_to_ship


def wheel(name, version="1", **fields):
    return Wheel(**{"version": version, "digest": name + version, "layer": "pure-0", "roots": (name,)} | fields)


WHEELS = {"ray": wheel("ray"), "torch": wheel("torch", libraries=("torch/lib",)), "six": wheel("six")}
CLUSTER = Contents("eks", "ray", {"LANG": "C"}, {"etc": "a"}, {"python": "3.13.1", "bash": "5"}, WHEELS)


def with_wheels(**wheels):
    return replace(CLUSTER, wheels={name: each for name, each in (WHEELS | wheels).items() if each})


def test_only_added_and_changed_wheels_are_shipped():
    project = with_wheels(six=wheel("six", "2"), ops=wheel("ops", searches=("torch/lib",)))
    assert (wheels_to_ship(CLUSTER, project), differences(CLUSTER, project)) == (["ops", "six"], [])


def test_a_removed_wheel_is_hidden_unless_it_shares_a_folder_with_one_that_stays():
    project = with_wheels(six=None)
    assert (wheels_to_hide(CLUSTER, project), differences(CLUSTER, project)) == (["six"], [])
    [obstacle] = differences(with_wheels(plugin=wheel("plugin", roots=("six/plugin",))), CLUSTER)
    assert "plugin, which the project no longer has, shares six with six" in obstacle


@pytest.mark.parametrize(
    ("project", "words"),
    [
        (with_wheels(ray=wheel("ray", "2")), "ray is 1 on the cluster, and 2 in the project"),
        (with_wheels(torch=wheel("torch", digest="other")), "torch 1 has other files"),
        (with_wheels(torch=None), "torch is 1 on the cluster, and absent in the project"),
        (with_wheels(six=wheel("six", "2", roots=("seven",))), "the cluster's six has six, which would stay"),
        (with_wheels(plugin=wheel("plugin", roots=("six/plugin",))), "plugin and six share six"),
        (with_wheels(kernel=wheel("kernel", data=("share/kernel.json",))), "installs /usr/share/kernel.json"),
        (replace(CLUSTER, native={"python": "3.12.9", "bash": "4"}), "python is 3.13.1 on the cluster"),
        (replace(CLUSTER, layers={"etc": "a", "step-model": "b"}), "the layer `step-model`"),
        (replace(CLUSTER, env={}), "variable LANG"),
    ],
)
def test_what_would_be_a_mixture_is_named_first(project, words):
    assert words in differences(CLUSTER, project)[0]
