// Requests to the server. The header shows that they come from one of its own pages.

/** @param {string} method @param {string} url @param {unknown} [body] @returns {Promise<Response>} */
export async function request(method, url, body) {
  const isJson = body !== undefined && !(body instanceof FormData);
  const response = await fetch(url, {
    method,
    headers: { "x-leat-page": "1", ...(isJson && { "content-type": "application/json" }) },
    body: isJson ? JSON.stringify(body) : /** @type {FormData | undefined} */ (body),
  });
  if (!response.ok) {
    const error = await response.json().catch(() => ({ message: `The server answered ${response.status}.` }));
    throw new Error([error.message, error.hint].filter(Boolean).join("\n"));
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
