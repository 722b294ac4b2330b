"""Finding images among many that share a name, and among links."""

from pipeline.datasets.user import images
from pipeline.datasets.user.images import ImageFolder, files_under


def test_the_work_of_finding_an_image_does_not_grow_with_its_namesakes(tmp_path, monkeypatch):
    for number in range(200):
        (tmp_path / f"imgs/p{number}").mkdir(parents=True)
        (tmp_path / f"imgs/p{number}/source.png").touch()
    folder, calls, real = ImageFolder(tmp_path), [], images.normalise_path
    monkeypatch.setattr(images, "normalise_path", lambda x: calls.append(x) or real(x))
    assert folder.find("P7/source") == "imgs/p7/source.png" and len(calls) == 1


def test_links_are_followed_but_not_in_circles(tmp_path):
    scans, outside = tmp_path / "scans", tmp_path / "outside"
    for folder in (scans, outside):
        folder.mkdir()
        (folder / "a.png").touch()
        for name in ("loop", "other"):
            (folder / name).symlink_to(scans)
    (scans / "up").symlink_to(tmp_path)
    (scans / "more").symlink_to(outside)
    assert files_under(scans) == [scans / "a.png", scans / "more/a.png"]
