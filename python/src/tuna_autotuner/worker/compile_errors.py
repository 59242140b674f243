"""Finds the cause in a failure of Triton's compiler."""

import re

from triton.compiler.errors import CompilationError

from .faults import causes, summarise


def root_cause(error: Exception, log: str) -> str:
    """Puts first the line that says what is wrong. Triton's own messages start with an excerpt, or only name a failed tool."""
    chain = causes(error)
    located = [link for link in chain if isinstance(link, CompilationError)]
    if located:
        innermost = located[-1]
        message = innermost.error_message or summarise(chain[-1]).partition("\n")[0]
        where = str(innermost).removesuffix(innermost.error_message or "").strip().splitlines()
        return "\n".join([message.strip(), where[0], *where[1:][-2:]])
    diagnostics = re.findall(r"\b(?:error|fatal) *: .*|Assertion.*", f"{log}\n{error}".replace("PTXAS error", ""))
    return f"{diagnostics[0]}\n" + summarise(error).partition("\n")[0] if diagnostics else summarise(error)
