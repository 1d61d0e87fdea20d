"""Compare toolwire's profiles with models.dev, as LangChain's provider packages ship it.

    python scripts/profile_drift.py install FOLDER    the pinned tables, without their dependencies
    python scripts/profile_drift.py compare FOLDER

Each difference needs a reason in profile_drift.toml. The comparison fails if fewer than 97% of the
table's current models with tools agree or have one. The tables are parsed, never imported.
Raise the pins in PACKAGES to compare with newer tables.
"""

import argparse
import ast
import re
import subprocess
import sys
import tomllib
from collections import Counter
from pathlib import Path

from toolwire import providers

PACKAGES = {
    "anthropic": "langchain_anthropic==1.9.3",
    "baseten": "langchain_baseten==0.2.5",
    "bedrock": "langchain_aws==1.10.4",
    "deepseek": "langchain_deepseek==1.2.1",
    "fireworks": "langchain_fireworks==1.8.3",
    "google": "langchain_google_genai==4.6.0",
    "groq": "langchain_groq==1.2.1",
    "mistral": "langchain_mistralai==1.2.1",
    "openai": "langchain_openai==1.8.11",
    "openrouter": "langchain_openrouter==0.2.9",
    "xai": "langchain_xai==1.4.1",
}
REASONS = Path(__file__).with_suffix(".toml")
REQUIRED_SHARE = 0.97
ROUNDING = 0.05  # "1M" tokens is 1,000,000 in one source and 1,048,576 in another.


def current_models(folder):
    """Each model with tools that is not deprecated, as `provider:id` and its row."""
    for provider, package in PACKAGES.items():
        for path in folder.glob(f"{package.partition('=')[0]}/data/_profiles.py"):
            table = ast.literal_eval(ast.parse(path.read_bytes()).body[-1].value)
            for id, row in table.items():
                if row.get("tool_calling") and row.get("status") != "deprecated":
                    yield f"{provider}:{id}", row


def differences(profile, row):
    """The facts on which a profile and a row differ, each with our value and the table's."""
    if profile.guessed:
        return {"guessed": (True, False)}
    found = {}
    window, output = row.get("max_input_tokens"), row.get("max_output_tokens")
    # The table's window may include the output, and our limit is on the input.
    inputs = (window, window - (output or 0)) if window else ()
    if inputs and not any(is_near(profile.context_limit, limit) for limit in inputs):
        found["context_limit"] = profile.context_limit, window
    # Without an output limit, max_tokens is sent as given.
    if profile.output_limit and output and not is_near(profile.output_limit, output):
        found["output_limit"] = profile.output_limit, output
    if (sees := profile.image_types != frozenset()) != row.get("image_inputs", sees):
        found["images"] = sees, not sees
    levels = row.get("reasoning_effort_levels")
    if (
        levels
        and profile.efforts is not None
        and {*levels} - {"none"} != {*profile.efforts} - {"none"}
    ):
        found["efforts"] = list(profile.efforts), levels
    if row.get("temperature") and "temperature" in profile.refuses:
        found["temperature"] = False, True
    return found


def is_near(ours, theirs):
    return ours is not None and abs(ours - theirs) <= ROUNDING * theirs


def explains(reason, spec, fact, ours, theirs):
    """Whether an accepted difference covers this one."""
    side = "unknown" if ours is None else "lower" if ours < theirs else "higher"
    is_alike = reason["fact"] == fact and reason.get("ours", side) == side
    return is_alike and re.search(reason["models"], spec)


def compare(folder, reasons):
    """Print what has no reason, and a summary. Returns the exit status."""
    counts, used = Counter(), set()
    for spec, row in current_models(folder):
        profile = providers.model(spec, base_url="http://localhost").target.profile
        verdict = "agree"
        for fact, (ours, theirs) in differences(profile, row).items():
            fitting = [reason for reason in reasons if explains(reason, spec, fact, ours, theirs)]
            used.update(reason["reason"] for reason in fitting)
            if not fitting:
                print(f"{spec}: {fact} is {ours} here, and {theirs} in the table")
            verdict = "explained" if fitting and verdict != "differ" else "differ"
        counts[verdict] += 1
    if not (total := counts.total()):
        print(f"{folder} has no tables. Run the install command first.")
        return 2
    for reason in reasons:
        if reason["reason"] not in used:
            print(f"No longer needed: the reason for {reason['fact']} of {reason['models']}")
    share = 1 - counts["differ"] / total
    print(
        f"profiles: of {total} models, {counts['agree']} agree, {counts['explained']} differ for a "
        f"stated reason and {counts['differ']} without one ({share:.1%} settled)."
    )
    return int(share < REQUIRED_SHARE)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("command", choices=["install", "compare"])
    parser.add_argument("folder", type=Path)
    args = parser.parse_args()
    if args.command == "compare":
        return compare(args.folder, tomllib.loads(REASONS.read_text("utf-8"))["accepted"])
    options = ["--quiet", "--upgrade", "--no-deps", "--no-compile", "--target", args.folder]
    options.append("--only-binary=:all:")  # So that no package's code is run.
    return subprocess.call([sys.executable, "-m", "pip", "install", *options, *PACKAGES.values()])


if __name__ == "__main__":
    sys.exit(main())
