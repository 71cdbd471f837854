"""Speed and accuracy beside other tools. Run each module with `python -m`."""
