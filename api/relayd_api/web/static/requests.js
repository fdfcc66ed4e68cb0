// Requests to the node. None stays open while it waits, since a browser allows six connections.

const waiting = new Set();

export const pause = (turn) => new Promise((wake) => setTimeout(wake, Math.min(200 * ++turn, 2000)));

// Resolves to the node's answer, or to null if there was none.
export async function ask(address, body, key = "") {
  try {
    const response = await fetch(address, { method: "POST", headers: { "Idempotency-Key": key }, body });
    const answer = await response.json();
    return answer.detail ? { error: `${answer.detail} ${answer.next_step}`, isKeySpent: response.status === 409 } : answer;
  } catch {
    return null;
  }
}

// An action that waits for a person answers with a remark, and the address to ask again at.
export async function ending(answer, onRemark) {
  const address = answer?.waiting;
  if (!address) return answer;
  waiting.add(address);
  for (let turn = 0, said; !answer || answer.waiting; turn++) {
    if (answer && answer.remark !== said) onRemark((said = answer.remark));
    await pause(turn);
    answer = await ask(address);
  }
  waiting.delete(address);
  return answer;
}

addEventListener("pagehide", () => {
  for (const address of waiting) fetch(`${address}/withdraw`, { method: "POST", keepalive: true });
});
