"""A renderer by its name. Each is imported only when it is chosen."""

from posegauge.errors import InputError
from posegauge.simulate.renderers import RENDERERS, Renderer


def make_renderer(name: str, samples: int = 16) -> Renderer:
    if name == "draft":
        from posegauge.simulate.draft import DraftRenderer

        return DraftRenderer()
    if name != "physical":
        raise InputError("renderer", f"`{name}` is not known", f"Choose among {', '.join(RENDERERS)}")
    from posegauge.simulate.physical import PhysicalRenderer

    return PhysicalRenderer(samples)
