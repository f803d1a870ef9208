import sys

from infogap.targets import code_fingerprint


def test_an_edit_shows_in_a_bare_folder_of_a_package_that_was_never_imported(tmp_path, monkeypatch):
    (bare := tmp_path / "unimported" / "bare").mkdir(parents=True)
    (bare.parent / "__init__.py").touch()
    (bare / "layers.py").write_text("WIDTH = 1")
    (tmp_path / "lazy_model.py").write_text("def build():\n    import unimported.bare.layers")
    monkeypatch.syspath_prepend(tmp_path)
    before = code_fingerprint({"_target_": "lazy_model.build"})
    (bare / "layers.py").write_text("WIDTH = 2")
    assert code_fingerprint({"_target_": "lazy_model.build"}) != before
    assert "unimported" not in sys.modules
