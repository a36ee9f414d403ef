// A user of the declarations, which is only type-checked.

import { claim, type Fence, HeldError, history, inherited, status, withLease } from "tenure";

try {
  await using lease = await claim("backup", {
    store: "/srv/data",
    ttlMs: 30_000,
    wait: true,
    signal: AbortSignal.abort(),
  });
  await lease.write("/srv/data/state", Buffer.from("done"));
  lease.signal.throwIfAborted();
  lease satisfies Fence;
  (lease.epoch > (await inherited()).epoch) satisfies boolean;
  // @ts-expect-error
  await lease.write("/srv/data/state", 7);
} catch (error) {
  if (error instanceof HeldError) error.holder.pid satisfies number | null;
}
(await withLease("backup", async () => 7)) satisfies number;
(await status("backup")).standbys[0].priority satisfies number;
(await history("backup"))[0].key satisfies string | null;
// @ts-expect-error
await claim("backup", { ttl: 30 });
