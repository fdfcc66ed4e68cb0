// Gives OpenCode relayd's MCP server. Whatever your own configuration says of it wins.
const command = __RELAYD_COMMAND__;
const home = __RELAYD_HOME__;
const mcpArguments = __RELAYD_MCP_ARGUMENTS__;
const mailTools = __RELAYD_MAIL_TOOLS__;
const DAY_MS = 86_400_000;

export const RelaydMcp = async () => ({
  config: async (config) => {
    config.mcp ??= {};
    config.mcp.relayd = {
      type: "local",
      command: [...command, ...mcpArguments],
      environment: { RELAYD_HOME: home },
      timeout: DAY_MS, // `wait` blocks
      ...config.mcp.relayd,
    };

    // The last rule that matches decides, and with none OpenCode allows a tool.
    const given = config.permission ?? {};
    const theirs = typeof given === "string" ? { "*": given } : given;
    const rules = Object.entries(theirs);
    const aboutUs = ([pattern]) => pattern.startsWith("relayd");
    const ours = [
      ["relayd_*", theirs["*"] === "deny" ? "deny" : "ask"],
      ...mailTools.map((tool) => [`relayd_${tool}`, "allow"]),
    ];
    config.permission = Object.fromEntries([
      ...rules.filter((rule) => !aboutUs(rule)),
      ...ours.filter(([pattern]) => !(pattern in theirs)),
      ...rules.filter(aboutUs),
    ]);
  },
});
