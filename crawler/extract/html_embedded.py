"""Moves shadow roots and `srcdoc` documents into the tree, as a browser shows them in the page."""

from selectolax.lexbor import LexborHTMLParser

from crawler.extract.html_nesting import check_nesting

_MAX_LEVELS = 8
_SELECTOR = "template[shadowrootmode], template[shadowroot], iframe[srcdoc]"


def insert_embedded_content(tree: LexborHTMLParser) -> None:
    has_own_heading = bool(tree.css_first("h1"))
    for _ in range(_MAX_LEVELS):
        if not (nodes := tree.css(_SELECTOR)):
            return
        for node in nodes:
            if node.tag == "iframe":
                content = node.attributes["srcdoc"] or ""
                check_nesting(content.encode(errors="replace"))
                body = LexborHTMLParser(content).body
                content = (body and body.inner_html) or ""
            else:
                content = (node.html or "").partition(">")[2].removesuffix("</template>")
            container = tree.create_node("div")
            container.inner_html = content
            is_component = has_own_heading or node.tag == "iframe"
            node.replace_with(container, move=True)
            for main in container.css("main") if is_component else ():
                main.unwrap()  # it is not the page's own
