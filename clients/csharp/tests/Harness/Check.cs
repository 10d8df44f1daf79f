using System.Diagnostics;
using System.Runtime.CompilerServices;

namespace Cellmesh.Tests;

internal sealed record Test(string Name, Action Run);

internal sealed class CheckFailedException(string message) : Exception(message);

internal static class Check
{
    public static readonly TimeSpan Patience = TimeSpan.FromSeconds(60);

    public static void That(bool holds, [CallerArgumentExpression(nameof(holds))] string what = "")
    {
        if (!holds) throw new CheckFailedException($"not so: {what}");
    }

    public static void Equal<T>(T expected, T actual, [CallerArgumentExpression(nameof(actual))] string what = "")
    {
        if (!Equals(expected, actual)) throw new CheckFailedException($"{what}\n  expected {expected}\n  but got  {actual}");
    }

    public static void Same<T>(IEnumerable<T> expected, IEnumerable<T> actual,
        [CallerArgumentExpression(nameof(actual))] string what = "")
    {
        var wanted = expected.ToList();
        var got = actual.ToList();
        if (!wanted.SequenceEqual(got))
        {
            throw new CheckFailedException($"{what}\n  expected {string.Join(", ", wanted)}\n  but got  {string.Join(", ", got)}");
        }
    }

    public static void Near(double expected, double actual, [CallerArgumentExpression(nameof(actual))] string what = "") =>
        That(Math.Abs(expected - actual) < 1e-4, $"{what} is {expected}; it is {actual}");

    public static T Throws<T>(Action action, [CallerArgumentExpression(nameof(action))] string what = "") where T : Exception
    {
        try
        {
            action();
        }
        catch (T error)
        {
            return error;
        }
        throw new CheckFailedException($"no {typeof(T).Name} from {what}");
    }

    public static T Failed<T>(Task task) where T : Exception
    {
        That(task.IsCompleted);
        return Throws<T>(task.GetAwaiter().GetResult);
    }

    public static void Eventually(Func<bool> holds, [CallerArgumentExpression(nameof(holds))] string what = "")
    {
        for (var watch = Stopwatch.StartNew(); !holds(); Thread.Sleep(2)) That(watch.Elapsed < Patience, $"in time, {what}");
    }
}
