// Times the decoding of frames and their application to the replica. Prints nanoseconds per entity update, as JSON.
// An update is one entity in one frame. `npm run bench` in clients/web plays the same frames.
using Cellmesh.Benchmark;

// The fastest round counts, because the others include the compiler's warm-up and the machine's other work.
const int Rounds = 15;

var usual = new Scenario(50);
var large = new Scenario(500);
var usualNanos = double.PositiveInfinity;
var largeNanos = double.PositiveInfinity;
for (var round = 0; round < Rounds; round++)
{
    usualNanos = Math.Min(usualNanos, usual.Play());
    largeNanos = Math.Min(largeNanos, large.Play());
}
Console.WriteLine(FormattableString.Invariant($"{{\"usual_ns\":{usualNanos:F1},\"large_ns\":{largeNanos:F1}}}"));
