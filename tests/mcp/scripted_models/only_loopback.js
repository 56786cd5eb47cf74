// Ends the program before it fetches from any host but this one.
const realFetch = globalThis.fetch;
globalThis.fetch = (target, options) => {
  const { hostname } = new URL(target.url ?? target);
  if (hostname !== "127.0.0.1") {
    console.error(`It asked for ${hostname}.`);
    process.exit(1);
  }
  return realFetch(target, options);
};
