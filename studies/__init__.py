"""Studies, each run from the top of the checkout as `python -m studies.NAME FOLDER`.

They use Rulewright's public interface alone, as any user's script would.
"""
