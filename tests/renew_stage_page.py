"""Renews docs/stages.md after a change to a stage's or a method's docstrings or parameters."""

from references import stage_page

if __name__ == "__main__":
    stage_page.PAGE.write_text(stage_page.text(), "utf-8", newline="\n")
