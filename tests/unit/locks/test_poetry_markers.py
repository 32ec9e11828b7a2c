"""What Poetry writes as a marker, and no standard knows."""

from poetry.core.version.markers import EmptyMarker

from support.projects import small_project


def test_a_package_whose_marker_never_holds_stays_out(tmp_path, plan):
    """Poetry writes it for one group, where only another group can need that version."""
    lock = small_project(tmp_path / "project") / "poetry.lock"
    assert "six" in plan(lock.parent)["wheels"]
    marked = f'name = "six"\nmarkers = {{main = "{EmptyMarker()}"}}\n'
    lock.write_text(lock.read_text().replace('name = "six"\n', marked))
    assert plan(lock.parent)["wheels"].keys() == {"docopt", "markupsafe"}
