// Runs a tool hook that was written for Claude Code in Gemini CLI or Qwen Code, both of which bring Node.
// Usage: node relay.cjs AGENT EVENT COMMAND
const { spawnSync } = require("child_process");
const fs = require("fs");
const path = require("path");

const TOOLS = {
  run_shell_command: "Bash",
  read_file: "Read",
  write_file: "Write",
  replace: "Edit",
  edit: "Edit",
  grep_search: "Grep",
  glob: "Glob",
  list_directory: "LS",
  web_fetch: "WebFetch",
  google_web_search: "WebSearch",
  activate_skill: "Skill",
  skill: "Skill",
};
// Claude Code's name for each of the agents' fields.
const FIELDS = {
  Bash: { is_background: "run_in_background" },
  Edit: { allow_multiple: "replace_all" },
  Grep: { dir_path: "path", include_pattern: "glob" },
  Glob: { dir_path: "path" },
  LS: { dir_path: "path" },
  Skill: { name: "skill" },
};
const BLOCKS = 2;

const [agent, event, command] = process.argv.slice(2);
const told = JSON.parse(fs.readFileSync(0, "utf8"));
const server = told.mcp_context;
const tool = server ? `mcp__${server.server_name}__${server.tool_name}` : TOOLS[told.tool_name] || told.tool_name;
const fields = Object.entries(FIELDS[tool] || {});

/** The call as Claude Code would give it. Gemini CLI fetches every address in a prompt, which makes one each. */
function inputs() {
  const input = { ...told.tool_input };
  for (const [theirs, claudes] of fields) if (theirs in input) input[claudes] = input[theirs];
  if (told.tool_name in TOOLS && input.file_path) input.file_path = path.resolve(told.cwd, input.file_path);
  const urls = tool === "WebFetch" && !input.url && String(input.prompt).match(/\w+:\/\/\S+/g);
  return urls ? urls.map((url) => ({ ...input, url })) : [input];
}

function run(input) {
  const call = { ...told, hook_event_name: event, tool_name: tool, tool_input: input };
  if (told.tool_response) {
    const output = tool === "Bash" ? { stdout: told.tool_response.returnDisplay, stderr: "" } : {};
    call.tool_response = { ...told.tool_response, ...output, filePath: input.file_path };
  }
  const done = spawnSync("bash", ["-c", command], { input: JSON.stringify(call), encoding: "utf8", maxBuffer: Infinity });
  if (done.status === BLOCKS) return refusal(done.stderr);
  if (done.status !== 0) {
    fs.writeSync(2, done.stderr || "");
    process.exit(1); // Gemini CLI would take any other status for a refusal.
  }
  try {
    return answer({ ...JSON.parse(done.stdout) }, input);
  } catch {
    return {};
  }
}

function refusal(reason) {
  const denied = { hookEventName: event, decision: { behavior: "deny", message: reason } };
  const more = event === "PermissionRequest" ? { hookSpecificOutput: denied } : {};
  return { decision: "block", reason: reason || "A hook refused it.", ...more };
}

/** The hook's answer, as the agent reads it. */
function answer(said, input) {
  const { permissionDecision, permissionDecisionReason, updatedInput } = said.hookSpecificOutput || {};
  if (permissionDecision === "deny") return refusal(permissionDecisionReason);
  if (permissionDecision === "ask") Object.assign(said, { decision: "ask", reason: permissionDecisionReason });
  const isChanged = (key) => JSON.stringify(updatedInput[key]) !== JSON.stringify(input[key]);
  const changed = Object.keys(updatedInput || {}).filter(isChanged);
  if (!changed.length) return said;
  const spelled = (key) => fields.find(([theirs, claudes]) => claudes === key && theirs in input)?.[0] || key;
  const changes = Object.fromEntries(changed.map((key) => [spelled(key), updatedInput[key]]));
  // Where a hook cannot change the call, the call must not run as it is.
  if (agent !== "gemini-cli" || tool === "WebFetch") return refusal(`Call it again with ${JSON.stringify(changes)}.`);
  said.hookSpecificOutput.tool_input = { ...told.tool_input, ...changes };
  return said;
}

const answers = inputs().map(run);
const strictest = ["block", "deny", "ask"].flatMap((word) => answers.filter((said) => said.decision === word));
console.log(JSON.stringify(strictest[0] || answers[0]));
