using System.Runtime.CompilerServices;

namespace Cellmesh.Tests;

/// <summary>A game's loop around a client. It notes each callback, and fails if one runs anywhere but inside its poll.</summary>
internal sealed class Game : IDisposable
{
    private readonly int thread = Environment.CurrentManagedThreadId;
    private readonly HashSet<Replica> inView = [];
    private readonly HashSet<Replica> watched = [];
    private volatile bool isPolling;
    private volatile string? stray;

    public Game(Client? client = null)
    {
        Client = client ?? new Client();
        Client.Ready += player => Note($"ready {player.Kind}");
        Client.SpaceChanged += space => Note($"space {space?.Name}");
        Client.Entered += replica => Note($"entered {replica.Kind}", inView.Add(replica));
        Client.Left += replica => Note($"left {replica.Kind}", inView.Remove(replica));
        Client.WatchStarted += replica => Note($"watch {replica.Kind}", watched.Add(replica));
        Client.WatchEnded += replica => Note($"unwatch {replica.Kind}", watched.Remove(replica));
        Client.Changed += (_, change) => Note($"{change.Kind} {change.Component}.{change.Field}");
        Client.Refused += refusal => Note($"refused {refusal.Code}");
        Client.Notice += text => Note($"notice {text}");
        Client.Queued += position => Note($"queued {position}");
        Client.Interrupted += cause => Note($"interrupted {cause.Code}");
        Client.Resumed += () => Note("resumed");
        Client.Closed += cause => Note($"closed {(End = cause).Code}");
    }

    public Client Client { get; }
    public List<string> Heard { get; } = [];
    public ClosedException? End { get; private set; }

    public static Game LogIn(string url, Login? login = null)
    {
        var game = new Game();
        game.Await(game.Client.Connect(url, login));
        return game;
    }

    public void Note(string what, bool isInTurn = true)
    {
        if (!isPolling || Environment.CurrentManagedThreadId != thread) stray = $"{what}, outside Poll";
        else if (!isInTurn) stray = $"{what}, out of turn";
        else Heard.Add(what);
    }

    public T Watch<T>(T task) where T : Task
    {
        task.ContinueWith(_ =>
            Note("completed"), CancellationToken.None, TaskContinuationOptions.ExecuteSynchronously, TaskScheduler.Default);
        return task;
    }

    public void Poll()
    {
        isPolling = true;
        try
        {
            Client.Poll();
        }
        finally
        {
            isPolling = false;
        }
        Check.Equal(null, stray);
        if (End is null) Check.That(inView.SetEquals(Client.Entities.Values) && watched.SetEquals(Client.Watched.Values));
    }

    public void Until(Func<bool> holds, [CallerArgumentExpression(nameof(holds))] string what = "") => Check.Eventually(
        () =>
        {
            Poll();
            if (holds()) return true;
            return End is null ? false : throw End;
        },
        what);

    public void Await(Task task)
    {
        Watch(task);
        Until(() => task.IsCompleted);
        task.GetAwaiter().GetResult();
    }

    public T Ask<T>(ICall<T> call)
    {
        var reply = Client.Call(call);
        Await(reply);
        return reply.Result;
    }

    /// <summary>Polls while something other than the client is at work.</summary>
    public T During<T>(Task<T> work)
    {
        Check.Eventually(() =>
        {
            Poll();
            return work.IsCompleted;
        });
        return work.GetAwaiter().GetResult();
    }

    public void Dispose()
    {
        Client.LogOut();
        Client.Dispose();
    }
}
