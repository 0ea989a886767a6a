"""The fixed list of what a formula from a file may do without the user's consent."""

import ast
from collections.abc import Collection

_CONTRASTS = "treatment sum helmert diff poly SAS"
_NUMPY = """abs sqrt cbrt square power exp exp2 expm1 log log2 log10 log1p sin cos tan arcsin arccos
    arctan arctan2 sinh cosh tanh arcsinh arccosh arctanh floor ceil round rint sign minimum maximum
    clip where hypot deg2rad radians reciprocal pi e inf"""
_BARE = """I C log log2 log10 log1p exp exp2 exp10 sqrt sin cos tan floor pmin pmax abs center scale
    standardize poly bs cr cs cc Treatment Sum Helmert Diff Poly"""
TRANSFORMS = frozenset(
    [
        *_BARE.split(),
        *(f"contr.{name}" for name in _CONTRASTS.split()),
        *(f"np.{name}" for name in _NUMPY.split()),
    ]
)
_ARITHMETIC = (
    *(ast.Expression, ast.BinOp, ast.UnaryOp, ast.Compare, ast.List, ast.Tuple, ast.keyword),
    *(ast.operator, ast.unaryop, ast.cmpop, ast.Load, ast.Starred),
)


def is_harmless(code: str, values: Collection[str]) -> bool:
    """Whether this is only arithmetic and listed transforms, on constants and the named values."""

    def allows(node: ast.AST) -> bool:
        if isinstance(node, ast.Name | ast.Attribute):
            return ast.unparse(node) in TRANSFORMS or ast.unparse(node) in values
        if isinstance(node, ast.Constant):
            # formulaic pastes a call's text into more code, where a quote would end its string.
            text = str(node.value)
            return text.isprintable() and not set(text) & set("'\"\\`")
        is_listed = isinstance(node, ast.Call) and ast.unparse(node.func) in TRANSFORMS
        return (is_listed or isinstance(node, _ARITHMETIC)) and all(
            map(allows, ast.iter_child_nodes(node))
        )

    try:
        return not set(code) & set("`#@\n\r") and allows(ast.parse(code, mode="eval"))
    except SyntaxError, ValueError, RecursionError:
        return False
