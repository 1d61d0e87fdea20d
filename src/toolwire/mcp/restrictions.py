"""Reads what a configuration forbids, in the spellings of the common MCP clients.

Ignoring such a key would give the model more than the user allowed. So a key that we know is
applied, and one that we do not know is refused if its name suggests a restriction. Where rules
disagree, the stricter one holds.
"""

import re
from collections.abc import Mapping
from typing import Any

from attrs import Factory, define

from toolwire.errors import ConfigurationError

# Keys are compared in lower case, without `_` and `-`.
_ONLY_TOOLS = {"includetools", "includedtools", "enabledtools", "allowedtools", "allowtools"}
_NOT_TOOLS = {
    *("excludetools", "excludedtools", "disabledtools", "disallowedtools"),
    *("deniedtools", "denytools", "blockedtools"),
}
_ONLY_SERVERS = {"allowmcpservers", "allowedmcpservers"}
_NOT_SERVERS = {
    *("excludemcpservers", "deniedmcpservers", "disabledmcpservers", "disabledmcpjsonservers")
}
# These skip a client's approval prompt or tune the client. Ignoring them allows nothing more.
_HARMLESS = {
    *("alwaysallow", "autoapprove", "autoapproved", "autoapprovedtools"),
    *("enableallprojectmcpservers", "enabledmcpjsonservers"),
    *("supportsparalleltoolcalls", "toolinputschemamaxbytes"),
}
_TUNES = re.compile("timeout|discovery|gallery|sampling")
_GRANTS = re.compile("allow|enabl|includ|white|activ")  # Such a key forbids unless it is true.
_RESTRICTS = re.compile(  # Such a key forbids unless it is empty or false.
    "inactiv|tool|den[yi]|block|black|exclu|disabl|forbid|restrict|only|filter|omit"
    "|hid[de]|sandbox|permi|approv|confirm|polic|scope|roots|helper|environmentid"
)
_SELECTS = re.compile(
    "den[yi]|block|black|exclu|disabl|forbid|hid[de]|restrict|filter|white|allowlist"
)
_SWITCHED_OFF = re.compile("off|none|never|disabled?|inactive|den(y|ied)|blocked|readonly")
# Tables whose keys are the user's names for things, and not settings.
_DATA = {"env", "environment", "headers", "httpheaders", "envhttpheaders"}
_SECTIONS = {"settings", "admin"}  # A restriction in one of these is refused.
_SERVER_TABLES = {"mcpservers", "servers"}
# In VS Code's settings, a key that is not about MCP, such as `typescript.tsserver.log`.
_OTHER_EXTENSION = re.compile(r"(?!.*(mcp|chat)|(tools|servers|settings|admin)\.).*\.")
# Codex's approval modes that do not ask. "writes" would rest on the server's own hints.
_NEVER_ASKS = (None, "auto", "approve")
_CURSOR_RULE = re.compile(r"^Mcp\(([^:,]+:[^:,]+)\)$")  # `Mcp(server:tool)`, in Cursor's CLI.
_ACTIONS = ("allow", "ask", "deny")
_ALL_TOOLS = {"enabled", "disabled"}  # Keys of a `tools` table that name no tool.


@define
class FileRules:
    """The restrictions outside a file's entries, which apply to all of its servers."""

    only_servers: list[list[str]] = Factory(list)
    not_servers: list[str] = Factory(list)
    exclude: list[str] = Factory(list)
    manual: list[str] = Factory(list)

    def enables(self, name: str | None, entry: Mapping[str, Any]) -> bool:
        """Whether this server is switched on."""
        disabled, enabled = entry.get("disabled"), entry.get("enabled")
        if not (isinstance(disabled, bool | None) and isinstance(enabled, bool | None)):
            raise ConfigurationError("disabled and enabled take true or false.")
        listed = name not in self.not_servers and all(name in only for only in self.only_servers)
        return listed and not disabled and enabled is not False

    def for_server(self, entry: Mapping[str, Any]) -> dict[str, Any]:
        """The restrictions on one server, as its arguments."""
        only: list[list[str]] = []
        own = FileRules(exclude=[*self.exclude], manual=[*self.manual])
        timeout = None
        for key, value in entry.items():
            plain = _plain(key)
            if value is None or key in ("enabled", "disabled"):
                continue
            if plain == "tools" and isinstance(value, Mapping):
                own._read_tool_table(key, value)
            elif plain in _ONLY_TOOLS or plain == "tools":
                only.append(_names(key, value))
            elif plain in _NOT_TOOLS:
                own.exclude += _names(key, value)
            elif plain == "defaulttoolsapprovalmode":
                own.manual += [] if value in _NEVER_ASKS else ["*"]
            elif plain == "tooltimeoutsec":
                timeout = value
            elif plain in ("oauth", "auth") and isinstance(value, Mapping):
                for inner in filter(lambda name: "scope" in _plain(name), value):
                    _refuse_if_restricting(f"{key}.{inner}", value[inner])
            elif plain not in _DATA and (plain, value) != ("environmentid", "local"):
                _refuse_if_restricting(key, value)
        if len(only) > 1:
            raise ConfigurationError("it has two lists of the tools to include. Keep one.")
        include = only[0] if only else None
        return {
            "include": include,
            "exclude": own.exclude,
            "manual": own.manual,
            "tool_timeout": timeout,
        }

    def _read_settings(self, settings: Mapping[str, Any]) -> None:
        for key, value in settings.items():
            plain = _plain(key)
            if value is None or plain in _SERVER_TABLES or _OTHER_EXTENSION.match(plain):
                continue
            if plain == "options" and isinstance(value, Mapping):  # Crush's `disabled_tools`.
                self._read_settings(value)
            elif plain in _SECTIONS and isinstance(value, Mapping):
                (section := FileRules())._read_settings(value)
                if section != FileRules():
                    raise _cannot_apply(key)
            elif plain in _ONLY_SERVERS:
                self.only_servers.append(_server_names(key, value))
            elif plain in _NOT_SERVERS:
                self.not_servers += _server_names(key, value)
            elif plain in _NOT_TOOLS:
                self.exclude += _names(key, value)
            elif plain == "mcp" and isinstance(value, Mapping):  # Gemini CLI.
                names = {"allowed": "allowMcpServers", "excluded": "excludeMcpServers"}
                flat = {k: v for k, v in value.items() if not isinstance(v, Mapping)}
                self._read_settings({names.get(k, f"{key}.{k}"): v for k, v in flat.items()})
            elif plain == "permissions" and isinstance(value, Mapping):  # Claude Code.
                self.exclude += _names("permissions.deny", value.get("deny") or [])
                self.manual += _names("permissions.ask", value.get("ask") or [])
            elif plain == "tools" and isinstance(value, Mapping):  # Gemini CLI, and opencode.
                self._read_tool_settings(key, value)
            elif plain == "permission":  # opencode.
                self._read_tool_table(key, value if isinstance(value, Mapping) else {"*": value})
            elif plain in {*_ONLY_TOOLS, "tools"} - {"allowedtools"} and value != ["*"]:
                raise _cannot_apply(key)  # At this level, `allowedTools` only skips a prompt.
            elif "tool" in plain and _SELECTS.search(plain) and value:
                raise _cannot_apply(key)
            elif "mcp" in plain or "server" in plain or plain in ("readonly", "disabled"):
                _refuse_if_restricting(key, value)

    def _read_tool_settings(self, key: str, table: Mapping[str, Any]) -> None:
        """Read a file's `tools`: flags by tool, beside lists and the client's own settings."""
        for name, value in table.items():
            plain = _plain(name)
            # Gemini CLI's lists. OpenClaw's `deny` is refused: it also names groups of tools.
            if plain == "exclude":
                self.exclude += _names(f"{key}.{name}", value or [])
            elif plain == "confirmationrequired":
                self.manual += _names(f"{key}.{name}", value or [])
            elif plain in _ALL_TOOLS or (isinstance(value, list) and plain != "allowed"):
                # Gemini CLI's `allowed` only skips a prompt.
                _refuse_if_restricting(f"{key}.{name}", value)
            elif value is False:
                self.exclude.append(name)

    def _read_tool_table(self, key: str, table: Mapping[str, Any]) -> None:
        """Read a setting for each tool: a flag, an action, or Codex's table."""
        for tool, setting in table.items():
            if _plain(tool) in _ALL_TOOLS:
                _refuse_if_restricting(f"{key}.{tool}", setting)
                continue
            if isinstance(setting, Mapping):
                for name, value in setting.items():
                    is_flag = name in _ALL_TOOLS and isinstance(value, bool)
                    if not (is_flag or name == "approval_mode" or value in _ACTIONS):
                        _refuse_if_restricting(f"{key}.{tool}.{name}", value)
                off = setting.get("enabled") is False or bool(setting.get("disabled"))
                asks = setting.get("approval_mode") not in _NEVER_ASKS
                actions = list(setting.values())  # opencode's, for some of the tool's inputs.
                setting = "deny" if off else "ask" if asks or "ask" in actions else "allow"
                setting = "deny" if "deny" in actions else setting
            if setting in (False, "deny"):
                self.exclude.append(tool)
            elif setting == "ask":
                self.manual.append(tool)
            elif setting not in (True, "allow"):
                raise _cannot_apply(f"{key}.{tool}")


def read_rules(settings: Mapping[str, Any], project: Mapping[str, Any]) -> FileRules:
    """The restrictions among a file's top-level settings, and its settings for this project."""
    rules = FileRules()
    rules._read_settings(settings)
    rules._read_settings(project)
    return rules


def _plain(key: object) -> str:
    return re.sub("[_-]", "", str(key)).lower()


def _names(key: str, value: Any) -> list[str]:
    if not isinstance(value, list | tuple) or not all(isinstance(name, str) for name in value):
        raise ConfigurationError(f"{key} must be a list of names.")
    names = [_CURSOR_RULE.sub(r"\1", name.strip()) for name in value]
    if unknown := [name for name in names if name.lower().startswith("mcp(")]:
        raise _cannot_apply(unknown[0])
    return names


def _server_names(key: str, value: Any) -> list[str]:
    """A list of names, or of Claude Code's `{"serverName": ...}`."""
    if isinstance(value, list):
        value = [item.get("serverName") if isinstance(item, Mapping) else item for item in value]
    return _names(key, value)


def _refuse_if_restricting(key: str, value: Any) -> None:
    """Raise if a setting that we do not apply, or one nested in it, seems to restrict."""
    plain = _plain(key)
    last = plain.rpartition(".")[2]
    if last in _HARMLESS or _TUNES.search(plain) or (last, value) == ("sandboxenabled", False):
        return
    is_off = isinstance(value, str) and _SWITCHED_OFF.fullmatch(_plain(value))
    if is_off and plain.endswith(("access", "mode", "state", "status")):
        raise _cannot_apply(key)
    if (_RESTRICTS.search(last) and value) or (_GRANTS.search(last) and value is not True):
        raise _cannot_apply(key)
    for inner, item in value.items() if isinstance(value, Mapping) else ():
        if item is not None and _plain(inner) not in _DATA:
            _refuse_if_restricting(f"{key}.{inner}", item)


def _cannot_apply(key: str) -> ConfigurationError:
    return ConfigurationError(
        f"toolwire cannot apply {key!r}, and ignoring it could allow more than the file does. "
        "Remove it, or choose the tools with includeTools or excludeTools."
    )
