"""Records as walks on a graph of the bases that were new when they came. docs/walks.md specifies it.

Records come a *piece* at a time, and each piece is coded against all those before it. The engine only
names places in the text; the caller stores the text itself.
"""

from cdnazip.engines.walks.copies import copies_of as copies_of
from cdnazip.engines.walks.engine import WalkCoder as WalkCoder
from cdnazip.engines.walks.engine import record_costs as record_costs
from cdnazip.engines.walks.search.finder import WalkFinder as WalkFinder
from cdnazip.engines.walks.search.query import Query as Query
from cdnazip.engines.walks.search.query import read_query as read_query
from cdnazip.engines.walks.spelling import Route as Route
from cdnazip.engines.walks.walk import Walks as Walks
