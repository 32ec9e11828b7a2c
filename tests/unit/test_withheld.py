"""The token in a download's query is kept from Nix, and given back to the downloader."""

from rayflake.image.withheld import Withheld


def test_each_download_gets_its_own_address_back():
    queries = ["?token=sesame", "?token=sesame2", "?token=sesame", "?raw=true", "?sig=${SIGNATURE}"]
    origins = [{"kind": "url", "url": f"https://x.test/a.whl{query}"} for query in queries]
    plan = (withheld := Withheld()).taken_from({"packages": tuple({"origin": each} for each in origins)})
    assert "sesame" not in str(plan)
    assert [each["origin"] for each in plan["packages"][3:]] == origins[3:]
    assert [withheld.given_back_to(each["origin"]) for each in plan["packages"]] == origins
