"""Turn Markdown and the outputs of cells into blocks of HTML."""

import json
import re
from base64 import b64encode
from collections.abc import Sequence
from html import escape
from pathlib import Path
from typing import Any

from nbconvert.filters.markdown_mistune import IPythonRenderer, MarkdownWithMath
from nbformat import NotebookNode

from mlteach.course.slides.deck import Block
from mlteach.errors import MlteachError

WIDGET = "application/vnd.jupyter.widget-view+json"

# {{ expression }} or {{ expression:format }}. The spaces tell it from LaTeX's braces.
FIELD = re.compile(r"\{\{ +(.+?)(?::([^\s:()\[\]'\"]+))? +\}\}")
_MARK = "\ue000"  # a private-use character, which holds a field's place while the Markdown is parsed
_TEX_ESCAPES = str.maketrans({"%": r"\%", "−": "-"})


class _Renderer(IPythonRenderer):
    """Jupyter's Markdown, with maths marked so that no other dollar sign is taken for maths."""

    def _html_embed_images(self, html: str) -> str:
        return super()._html_embed_images(html) if "<img" in html else html  # it would close an opening tag at once

    def codespan(self, text: str) -> str:
        return super().codespan(text.replace(r"\|", "|"))  # in a table, a formula's bar is typed with a backslash

    def inline_math(self, body: str) -> str:
        return rf'<span class="math">\({escape(body)}\)</span>'

    def block_math(self, body: str) -> str:
        return rf'<span class="math">\[{escape(body)}\]</span>'

    def latex_environment(self, name: str, body: str) -> str:
        return self.block_math(rf"\begin{{{name}}}{body}\end{{{name}}}")


def markdown(source: str, values: Sequence[str] = (), folder: Path = Path(), attachments: Any = None) -> str:
    """HTML for Markdown, its images embedded and its fields replaced, in order, by `values` as plain text."""
    renderer = _Renderer(
        escape=False, embed_images=True, exclude_anchor_links=True, path=str(folder), attachments=attachments
    )
    html, *rest = MarkdownWithMath(renderer).render(FIELD.sub(_MARK, source) if values else source).split(_MARK)
    if len(rest) != len(values):
        raise MlteachError("A `{{ field }}` can stand in text or maths, but not in a link's address.")
    for value, after in zip(values, rest, strict=True):
        in_maths = html.rfind('<span class="math">') > html.rfind("</span>")
        html += escape(value.translate(_TEX_ESCAPES) if in_maths else value) + after
    if missing := re.search(r'<img [^>]*src="(?!data:|https?:)([^"]*)', html):
        raise MlteachError(f"The picture `{missing[1]}` was not found in the deck's folder. Put it there.")
    return html


def output_block(output: NotebookNode, alt: str) -> Block | None:
    """The richest form of an output that a slide can show. Warnings and progress bars are left out."""
    if output.output_type == "stream":
        return Block("text", f"<pre>{escape(output.text)}</pre>") if output.name == "stdout" else None
    data = output.get("data", {})
    alt = output.get("metadata", {}).get("alt") or alt
    if "pictures" in data.get("application/json", {}):
        pictures = [
            _image("image/png", step["png"], step["alt"])
            + f"<p>{escape(step['caption'])}</p><div>{step['readout']}</div>"
            for step in data["application/json"]["pictures"]
        ]
        return Block("pictures", pictures=pictures)
    if WIDGET in data:
        view = json.dumps({"data": {WIDGET: data[WIDGET]}, "metadata": {}})
        return Block("widget", f'<script type="application/vnd.voila.cell-output+json">{view}</script>')
    if "text/html" in data:
        return Block("text", data["text/html"])
    if text := data.get("text/markdown", data.get("text/latex")):
        return Block("text", markdown(text))
    if "image/svg+xml" in data:
        return Block("figure", _image("image/svg+xml", b64encode(data["image/svg+xml"].encode()).decode(), alt))
    for kind in ("image/png", "image/jpeg"):
        if kind in data:
            return Block("figure", _image(kind, data[kind], alt))
    text = data.get("text/plain", "")
    is_handle = re.match(r"[\[(array]*<", text)  # what a plotting call returns, such as <Axes: ...>
    return Block("text", f"<pre>{escape(text)}</pre>") if text and not is_handle else None


def _image(kind: str, base64: str, alt: str) -> str:
    return f'<img src="data:{kind};base64,{base64}" alt="{escape(alt)}">'
