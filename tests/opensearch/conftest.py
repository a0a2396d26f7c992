import os
from contextlib import closing
from pathlib import Path

import pytest
from support.opensearch import Node, share_node
from support.requirements import report_missing


@pytest.fixture(scope="session")
def opensearch_url(tmp_path_factory):
    """The node at $SITESIFT_OPENSEARCH_URL, or else one started from $SITESIFT_OPENSEARCH."""
    if url := os.environ.get("SITESIFT_OPENSEARCH_URL"):
        yield url
        return
    installation = os.environ.get("SITESIFT_OPENSEARCH", "")
    if not (installation and Path(installation, "env/libexec/opensearch").is_dir()):
        report_missing("SITESIFT_OPENSEARCH, a directory that scripts/opensearch installed into")
    directory = tmp_path_factory.getbasetemp()
    is_worker = "PYTEST_XDIST_WORKER" in os.environ
    with share_node(installation, directory.parent if is_worker else directory) as url:
        yield url


@pytest.fixture(scope="module")
def node(opensearch_url):
    with closing(Node(opensearch_url)) as node:
        yield node


@pytest.fixture
def location(node):
    """The location of an index that does not exist yet."""
    return node.create_location()
