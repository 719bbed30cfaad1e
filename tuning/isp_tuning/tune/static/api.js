// Calls to isp. The key is in the address's fragment, which a browser sends to no site.

export async function call(name, body = {}, signal = null) {
  let response;
  try {
    const headers = { "X-Token": location.hash.slice(1) };
    response = await fetch(`api/${name}`, { method: "POST", headers, body: JSON.stringify(body), signal });
  } catch {
    signal?.throwIfAborted();
    throw new Error("isp tune is no longer running");
  }
  if (!response.ok) throw new Error((await response.json()).error);
  const view = JSON.parse(response.headers.get("X-View"));
  if (!view) return response.json();
  const bytes = new Uint8ClampedArray(await response.arrayBuffer());
  return { ...view, image: new ImageData(bytes, ...view.pixels) };
}

// Wraps a task so that it never runs twice at once, and runs once more if it was asked meanwhile.
export function latest(task) {
  let running = null, again = false;
  return () => {
    again = true;
    running ??= (async () => {
      await null;
      try {
        while (again) {
          again = false;
          await task();
        }
      } finally {
        running = null;
      }
    })();
    return running;
  };
}
