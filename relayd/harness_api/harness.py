"""A harness describes itself with plain data, which most commands load."""

import os
from collections.abc import Mapping

import msgspec


class SharedHost(msgspec.Struct, frozen=True, kw_only=True):
    """A harness may run the conversations of all its terminals in one daemon.

    That daemon has the ancestors and the environment of the first terminal, so neither says
    anything about the others.
    """

    subcommand: str  # the argument that makes the harness's program the daemon
    opt_out_flag: str  # a terminal that was started with this runs its own conversation
    home_variable: str  # it names the folder that a daemon and its terminals have in common
    default_home: str  # that folder otherwise, under HOME

    def home(self, environment: Mapping[str, str]) -> str:
        default = os.path.join(environment.get("HOME", ""), self.default_home)
        return environment.get(self.home_variable) or default


class LaunchSlots(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Slots are the words that `spawn` adds to an argv, in this order, with `{}` for the value.

    A value never starts with `-`, and a prompt always starts with a word and holds a space.
    """

    resume: tuple[str, ...] = ()  # takes a conversation's id
    model: tuple[str, ...] = ()
    prompt: tuple[str, ...] = ()  # a harness that has none gets the prompt as it gets a poke
    resume_takes_prompt: bool = True  # if not, a resumed agent gets it as it gets a poke


class Harness(msgspec.Struct, frozen=True, kw_only=True):
    """An entry point in the group `relayd.harnesses` names one of these.

    Its module should import nothing slow. The heavier parts are named as "module:Class", and are
    imported when they are needed.
    """

    name: str  # the entry point's name; also the default seat and the agent definition
    title: str  # as people write it
    programs: tuple[str, ...]  # its executables or scripts, without folder or extension
    argv: tuple[str, ...] = ()  # how `spawn` starts it; no flag should loosen its permissions
    slots: LaunchSlots = LaunchSlots()  # for `spawn --resume`, `--model` and `--prompt`

    conversation_variable: str | None = None  # gives its commands the conversation's id
    session_variables: tuple[str, ...] = ()  # others that no program started by relayd may inherit
    mcp_conversation_key: str | None = None  # gives that id in the `_meta` of an MCP call
    # If no hook tells the id of a resumed conversation, it is read after one of these flags,
    resume_flags: tuple[str, ...] = ()
    fork_flag: str | None = None  # unless this one makes it a new conversation.
    hides_ancestors: bool = False  # its sandbox hides it from the commands that it runs
    shared_host: SharedHost | None = None
    reports_end: bool = False  # SessionEnd runs whenever it quits, so an end without it is a death

    program_paths: tuple[str, ...] = ()  # shell patterns of its files that have other names
    folder_flags: tuple[str, ...] = ()  # they name its folder, which it does not change into
    # A run with no person at it has one of these flags, or subcommands, on its command line,
    headless_arguments: tuple[str, ...] = ()
    headless_variables: tuple[str, ...] = ()  # or gives its hooks one of these, as NAME=VALUE.
    headless_if_redirected: bool = False  # so is one whose stdin or stdout is not a terminal
    # If a subagent has a conversation id of its own, these give that of the agent above it.
    parent_variable: str | None = None
    mcp_parent_key: str | None = None
    mcp_call_key: str | None = None  # gives, in `_meta`, the `tool_use_id` of a PreToolUse hook
    # An MCP answer stays within these, which must be less than the size at which it cuts one.
    page_bytes: int = 24_000
    page_lines: int = 1_500
    # If its tools refuse files that Git ignores: a folder that they read, from its transcript's.
    scratch_folder: str | None = None
    follows_tool_changes: bool = False  # it lists tools again when an MCP server says they changed
    pads_tools: bool = False  # it adds some hundred bytes of its own to each tool that it sends

    adapter: str | None = None  # a subclass of relayd.wake.adapter.HarnessAdapter
    setup: str | None = None  # a subclass of relayd.harness_api.setup.HarnessSetup
