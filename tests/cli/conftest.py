import pytest

from scalebank import files, irt


@pytest.fixture
def save(tmp_path):
    def save(name, items, codes=None, **about):
        if codes is None:
            data = files.export_parameters(irt.Parameters.of(items, scale=name), "csv").data
        else:
            names = [getattr(item, "item", item) for item in items]
            data = files.write_responses(irt.Responses.from_array(codes, names, **about))
        (tmp_path / name).write_bytes(data)
        return tmp_path / name

    return save
