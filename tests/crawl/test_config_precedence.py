"""Index settings in the config file."""

from crawler.config.options import merge_config_file


def test_a_query_may_have_a_list_of_pins_and_the_command_line_wins(tmp_path):
    path = tmp_path / "sitesift.toml"
    path.write_text('semantic = true\npin = { price = ["http://a.test/1", "http://a.test/2"] }')
    options = merge_config_file({"config": path, "no_semantic": True})
    assert options["pin"] == ["price=http://a.test/1", "price=http://a.test/2"]
    assert "semantic" not in options
