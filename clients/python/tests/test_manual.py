from server_process import REPOSITORY, extract_code_blocks


def test_documented_examples_run(client, monkeypatch):
    monkeypatch.chdir(REPOSITORY)
    variables = {}
    exec("\n".join(extract_code_blocks(REPOSITORY / "docs/python.md", "python")), variables)
    assert variables["scores"]["anomaly"].any()
    assert variables["result"]["incidents"]
