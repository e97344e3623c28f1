// Requests to the server. The header shows that they come from one of its own pages.

/** The server was reached, and said no. */
export class Refusal extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @param {string} method @param {string} url @param {unknown} [body] @param {Record<string, string>} [headers] */
export async function request(method, url, body, headers) {
  const isJson = body !== undefined && !(body instanceof FormData);
  const response = await fetch(url, {
    method,
    headers: { "x-leat-page": "1", ...(isJson && { "content-type": "application/json" }), ...headers },
    body: isJson ? JSON.stringify(body) : /** @type {FormData | undefined} */ (body),
  });
  if (!response.ok) {
    const error = await response.json().catch(() => ({ message: `The server answered ${response.status}.` }));
    throw new Refusal(response.status, [error.message, error.hint].filter(Boolean).join("\n"));
  }
  return response;
}

/** @param {string} url @param {File} file @returns {Promise<object>} */
export async function upload(url, file) {
  const form = new FormData();
  form.append("file", file);
  return (await request("POST", url, form)).json();
}

/** @param {unknown} error @returns {HTMLElement} */
export function notice(error) {
  const element = document.createElement("p");
  element.className = "notice error";
  element.role = "alert";
  element.textContent = error instanceof Error ? error.message : String(error);
  return element;
}
