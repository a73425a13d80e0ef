import posegauge as pg


def test_every_public_name_imports_once_torch_is_there():
    assert [name for name in pg.__all__ if not hasattr(pg, name)] == []
