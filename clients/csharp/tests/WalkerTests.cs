using System.Text.Json.Nodes;
using Cellmesh.Motion;

namespace Cellmesh.Tests;

internal static class WalkerTests
{
    public static IEnumerable<Test> All(string root) =>
    [
        .. Vectors.Cases(root, "walker").Select(each => new Test($"vectors/walker: {each["name"]}", () => Walk(each))),
        new("walker: a direction that is not finite moves nothing, and a position far outside any grid stays", Extremes),
    ];

    private static (float X, float Z) Pair(JsonNode? pair) => ((float)pair![0]!, (float)pair[1]!);

    private static void Walk(JsonNode vector)
    {
        var walker = new Walker((float)vector["speed"]!, (float)vector["radius"]!);
        var walls = new WallGrid((int)vector["width"]!, vector["walkable"].Hex(), default);
        var bodies = vector["bodies"].Items()
            .Select(body => new Circle(Pair(body["centre"]).X, Pair(body["centre"]).Z, (float)body["radius"]!)).ToArray();
        var seconds = 1f / (int)vector["tick_hz"]!;

        var start = Pair(vector["start"]);
        var at = new Position(start.X, 7, start.Z, 2);
        foreach (var leg in vector["legs"].Items())
        {
            for (var tick = 0; tick < (int)leg["ticks"]!; tick++) at = walker.Step(at, Pair(leg["direction"]), seconds, walls, bodies);

            var end = Pair(leg["end"]);
            Check.Equal(new Position(end.X, 7, end.Z, 2), at);
        }
    }

    private static void Extremes()
    {
        var walker = new Walker(6, 0.4f);
        var start = new Position(1, 2, 3);
        Check.Equal(start, walker.Step(start, (float.NaN, 1), 1, default));
        Check.Equal(start, walker.Step(start, (float.PositiveInfinity, 1), 1, default));

        var far = new Position(1e30, 0, -1e30);
        Check.Equal(far, walker.Step(far, (1, 0), 1, default));
    }
}
