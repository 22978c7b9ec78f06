// The reverse of packing.py.

async function unpack(payload) {
  const bytes = Uint8Array.from(atob(payload), (letter) => letter.charCodeAt(0));
  const text = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
  return JSON.parse(text, (_, value) => {
    if (typeof value?.numbers === "string") return Float64Array.from(value.numbers ? value.numbers.split(",") : []);
    if (Array.isArray(value?.texts)) return Array.from(value.codes, (code) => value.texts[code] ?? "");
    return value;
  });
}
