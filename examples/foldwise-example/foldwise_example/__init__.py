"""An example foldwise plugin. Importing it defines its parts, which registers them."""

from foldwise_example.metric import WithinTenth
from foldwise_example.model import PrincipalComponents
from foldwise_example.section import section

__all__ = ["PrincipalComponents", "WithinTenth", "section"]
