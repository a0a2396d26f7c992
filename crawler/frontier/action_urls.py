"""URLs that act on a page, as wikis, forums, blogs and shops write them.

A word alone is no evidence, as manuals have pages named /delete or ?action=history.
"""

import re
from urllib.parse import unquote

from index_store import urls
from index_store.catalog.outcomes import Outcome, Reason, ReasonCode

_SPECIAL_PAGE = (
    r"(?:/|title=)(?:Special|Spezial|Spécial|Especial|Speciale|Speciaal|Specjalna"
    r"|Служебная|特別|特殊):"
)
_DESTRUCTIVE_VERB = (
    r"(?:(?:(?:un)?delete|remove|destroy)(?![dsr])[a-z_]*|del|trash|purge|revert|rollback)"
)
_WRITE_VERB = (
    rf"(?:{_DESTRUCTIVE_VERB}|(?:un)?(?:subscribe|follow|like|lock|approve|publish|protect)"
    r"|unwatch|(?:up|down)vote|mark_?(?:patrolled|read)|add_?to_?cart)"
)
_RECORD_ID = (
    r"(?<=\w/)(?<!/doc/)(?<!/docs/)(?<!/manual/)(?<!/api/)(?<!/\d{4}/)(?<!/\d{4}/\d\d/)"
    r"(?:\d+|[\da-f-]{24,36})"
)
_PATH_END, _VALUE_END = r"/?(?:\?|$)", r"(?![^&;])"
_STATE_CHANGING = re.compile(
    "|".join(
        [
            rf"(?<=[?&;])(?:action|act|do|op|cmd|task|mode)=(?:\w+\.)?{_WRITE_VERB}{_VALUE_END}",
            rf"(?<=\?)title=[^&]*&action=watch{_VALUE_END}",
            r"(?<=[?&;])(?:_wpnonce|sesskey|sectok|atl_token|_?csrf_?\w*|authenticity_token)=",
            r"(?<=[?&;])(?:add[-_]to[-_](?:cart|wishlist|compare)|remove_item|_method)=",
            r"(?<=[?&;])(?:delete|del|remove|(?:up|down)vote)(?:_?id)?=\d",
            rf"{_RECORD_ID}/{_DESTRUCTIVE_VERB}{_PATH_END}",
            rf"(?!(?:19|20)\d\d/){_RECORD_ID}/{_WRITE_VERB}{_PATH_END}",
            rf"/{_DESTRUCTIVE_VERB}/\d+/?(?:\?|$)",
            rf"/{_DESTRUCTIVE_VERB}(?:\.php|\.aspx?|\.action|/)?\?(?:.*&)?\w*id=",
            r"/vote(?:\.php)?\?(?:.*&)?id=",
            r"/(?:cart|basket|wishlist)/(?:add|remove|clear|change)(?:/\d|\.js|/?\?)",
            rf"{_SPECIAL_PAGE}(?:MovePage|Block|Undelete|RevisionDelete|UserRights|UserLogout)\b",
        ]
    ),
    re.IGNORECASE,
)
_WITHOUT_CONTENT = re.compile(
    "|".join(
        [
            # MediaWiki, MoinMoin, Trac and PmWiki. Some special pages lead to content.
            rf"{_SPECIAL_PAGE}(?!AllPages|Categories|PrefixIndex|FilePath|Redirect|MyLanguage)",
            r"(?<=[?&;])(?:ve)?action=(?:edit|formedit|diff|login|recall|fullsearch)(?![^&;])",
            r"(?<=\?)title=[^&]*&(?:.*&)?action=(?:history|info|raw|credits|submit)\b",
            r"(?<=[?&])(?:oldid=\d|diff=(?:\d|prev|next|cur)|printable=yes|mobileaction=)",
            rf"(?<=[?&])redirect=no{_VALUE_END}",
            # DokuWiki
            r"(?<=[?&])do=(?:edit|revisions|diff|backlink|recent|login|register|resendpwd"
            rf"|export_\w+){_VALUE_END}",
            r"(?<=[?&])(?:rev=\d{10}\b|tab_(?:files|details)=)",
            # Confluence
            r"/(?:(?:edit|copy|create)page|diffpages\w*|viewpreviousversions|viewinfo|viewpagesrc"
            r"|pdfpageexport)\.action",
            # WordPress and Drupal
            r"(?<=[?&])(?:replytocom=|share=(?:facebook|twitter|x|email|linkedin|reddit)(?:&|$))",
            r"/(?:wp-login\.php|xmlrpc\.php|wp-admin/(?:\w[\w-]*\.php|$)|comment/reply/)",
            rf"/node/\d+/(?:edit|revisions){_PATH_END}",
            # phpBB, vBulletin, MyBB and XenForo
            r"/(?:posting|ucp|mcp|newreply|newthread|editpost|sendmessage|printthread)\.php\?",
            r"/(?:posts/(?!20\d\d/)\d+|threads/[^/]*\.\d+)/(?:reply|quote|react|report|bookmark)"
            + _PATH_END,
            # A sign-in link that names the page to return to
            r"/(?:log[-_]?in|sign[-_]?(?:in|up)|register)(?:\.\w+)?/?\?(?:.*&)?"
            r"(?:next|return\w*|redirect\w*|back_?url|(?:os_)?destination)=",
        ]
    ),
    re.IGNORECASE,
)


def check_state_change(url: str) -> Reason | None:
    """Why requesting `url` could change something on the site, if so."""
    if not (text := _search_url(_STATE_CHANGING, url)):
        return None
    message = f'"{text}" marks a link that changes something; if it does not, give it as a seed'
    return Reason(Outcome.TRAP, ReasonCode.STATE_CHANGE, message)


def check_action(url: str) -> Reason | None:
    """Why `url` is an edit form, a history or the like, if so."""
    if not (text := _search_url(_WITHOUT_CONTENT, url)):
        return None
    return Reason(Outcome.TRAP, ReasonCode.TRAP, f'"{text}" marks an action, not content')


def _search_url(expression: re.Pattern[str], url: str) -> str | None:
    """The matching text, without what differs between pages."""
    path = unquote(urls.get_path_and_query(url))
    if path.endswith(".html") and "?" not in path and ":" not in path:
        return None  # a static file, for which the search is too slow
    match = expression.search(path)
    return match and re.sub(
        r"^title=(?:.*&)?|^/(?=\w+:)|(?<=\?).*&", "", re.sub(r"\d+", "*", match[0])
    )
