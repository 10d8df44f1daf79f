using System.Diagnostics;
using Cellmesh.Tests;

var root = args[0];
var cellmesh = args[1];
var bench = args[2];
var filter = args[3];
using var realm = new Server(cellmesh, "--cell-pods", "2", "--guests", "true", "--jwt-issuer", Jwt.Issuer, "--jwt-audience",
    Jwt.Audience, "--jwt-secret", Jwt.Secret);
using var menagerie = new Server(bench, "--game", "menagerie", "--calls-per-second", "5") { HasTls = true };
using var arena = new Server(cellmesh, "--game", "arena", "--latency-ms", "100", "--jitter-ms", "20");

IEnumerable<Test>[] suites =
[
    PageTests.All(root),
    VectorTests.All(root),
    ClientTests.All(),
    CallTests.All(),
    RateTests.All(),
    ArgumentNameTests.All(),
    InterpolationTests.All(root),
    SkippedTickTests.All(),
    WalkerTests.All(root),
    PredictionTests.All(arena),
    FuzzTests.All(root),
    ConnectionTests.All(),
    RaceTests.All(),
    RealmTests.All(realm),
    LoginTests.All(realm, menagerie),
    MenagerieTests.All(menagerie),
];
var passed = 0;
var failed = 0;
foreach (var test in suites.SelectMany(suite => suite).Where(test => test.Name.Contains(filter, StringComparison.Ordinal)))
{
    var watch = Stopwatch.StartNew();
    try
    {
        // On a thread of its own, so that a hang fails the run.
        Task.Factory.StartNew(test.Run, TaskCreationOptions.LongRunning).WaitAsync(TimeSpan.FromMinutes(3)).GetAwaiter().GetResult();
        passed++;
        if (watch.ElapsedMilliseconds > 500) Console.WriteLine($"ok {test.Name} ({watch.Elapsed.TotalSeconds:F1} s)");
    }
    catch (Exception error)
    {
        failed++;
        Console.WriteLine($"FAILED {test.Name}\n{error}\n");
    }
}
if (failed > 0) Console.WriteLine(realm.Log + menagerie.Log + arena.Log);
Console.WriteLine($"{passed} passed, {failed} failed");
return failed == 0 && passed > 0 ? 0 : 1;
