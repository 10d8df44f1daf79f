#nullable enable

namespace Cellmesh
{
    using System;
    using System.Collections.Generic;
    using System.Threading.Tasks;
    using Cellmesh.Net;
    using Cellmesh.State;
    using Cellmesh.Wire;

    /// <summary>
    /// One player's session in a game. It resumes by itself when the connection breaks. Use it from one thread. Events, handlers
    /// and the completions of tasks all run inside <see cref="Poll"/>, and the replicas change only there.
    /// The one exception is <see cref="Dispose"/>, which fails the tasks that are still pending.
    /// </summary>
    public sealed class Client : IDisposable
    {
        private readonly Callbacks callbacks = new Callbacks();
        private readonly Dictionary<string, Action<Value>?> handlers = new Dictionary<string, Action<Value>?>();
        private readonly Func<long> now;
        private readonly Func<GateEndpoint, byte[], IConnection> dial;
        private readonly World world;
        private Session? session;
        private bool isPolling;

        /// <summary>Makes a client that is not connected yet. Add its listeners, and then call <see cref="Connect"/>.</summary>
        public Client() : this(Micros.Now, (gate, hello) => new Connection(gate, hello, Micros.Now, TimeSpan.FromSeconds(1)))
        {
        }

        internal Client(Func<long> now, Func<GateEndpoint, byte[], IConnection> dial)
        {
            this.now = now;
            this.dial = dial;
            world = new World(
                (replicaEvent, replica) => callbacks.Add(() => ListenersOf(replicaEvent)?.Invoke(replica)),
                (replica, change) => callbacks.Add(() => Changed?.Invoke(replica, change)),
                space => callbacks.Add(() => SpaceChanged?.Invoke(space)));
        }

        /// <summary>The entity in control has been seen for the first time: after the login, and after each handover.</summary>
        public event Action<Replica>? Ready;

        /// <summary>The view has started afresh, in this space or in none. Every entity in the old view has left first.</summary>
        public event Action<SpaceInfo?>? SpaceChanged;

        /// <summary>An entity has joined <see cref="Entities"/>.</summary>
        public event Action<Replica>? Entered;

        /// <summary>An entity has left <see cref="Entities"/>.</summary>
        public event Action<Replica>? Left;

        /// <summary>An entity has joined <see cref="Watched"/>.</summary>
        public event Action<Replica>? WatchStarted;

        /// <summary>An entity has left <see cref="Watched"/>.</summary>
        public event Action<Replica>? WatchEnded;

        /// <summary>A field of any replica has changed.</summary>
        public event Action<Replica, Change>? Changed;

        /// <summary>The server has refused a call that asked for no reply, or a handover may have dropped one.</summary>
        public event Action<RefusalException>? Refused;

        /// <summary>An operator's message, to be shown to the player.</summary>
        public event Action<string>? Notice;

        /// <summary>The login waits its turn. The first in the queue is 1.</summary>
        public event Action<int>? Queued;

        /// <summary>The connection has broken. <see cref="Resumed"/> or <see cref="Closed"/> follows.</summary>
        public event Action<ClosedException>? Interrupted;

        /// <summary>The session goes on, and each part is about to start afresh.</summary>
        public event Action? Resumed;

        /// <summary>The session is over, for whatever cause. Make another client to come back.</summary>
        public event Action<ClosedException>? Closed;

        /// <summary>The entity that logged in.</summary>
        public Replica? Account => world.Account;

        /// <summary>The entity in control. Null from a handover until <see cref="Ready"/>.</summary>
        public Replica? Player => world.Player;

        /// <summary>What is in view in the player's space, with the player and the space's own entity.</summary>
        public IReadOnlyDictionary<EntityId, Replica> Entities => world.InView;

        /// <summary>What the game has this client watch, such as its guild.</summary>
        public IReadOnlyDictionary<EntityId, Replica> Watched => world.Watched;

        /// <summary>The player's space, if it is in one.</summary>
        public SpaceInfo? Space => world.Space;

        /// <summary>The secret with which to come back as this guest. Null before the login, and for a player with an identity.</summary>
        public string? GuestToken => session?.GuestToken;

        /// <summary>False before the login, while it tries to resume, and after the end.</summary>
        public bool IsConnected => session?.Connection.IsConnected ?? false;

        /// <summary>The time by the server's clock. Until the login it is this device's.</summary>
        public DateTimeOffset ServerTime => session is { IsWelcomed: true } ? session.Clock.At(now()) : DateTimeOffset.UtcNow;

        /// <summary>How long the last ping took. Null while not connected.</summary>
        public TimeSpan? RoundTrip => IsConnected ? session?.Clock.RoundTrip : null;

        // What a Prediction needs beyond the public members.
        internal World World => world;
        internal long NowMicros => now();
        internal uint Turn => session?.Connection.Turn ?? 0;
        internal bool IsClosedToCalls => session?.Connection.ClosedToCalls is not null;

        /// <summary>Logs in. The task ends once <see cref="Account"/> is there, or with a <see cref="ClosedException"/>.</summary>
        /// <param name="url"><c>ws://</c> or <c>wss://</c> with the path <c>/ws</c>, or <c>tcp://</c> or <c>tls://</c> with a port.</param>
        /// <param name="login">Without one, the player is a new guest.</param>
        public Task Connect(string url, Login? login = null)
        {
            if (session is not null) throw new InvalidOperationException("A Client connects once. Make another.");

            login = login?.Copy() ?? new Login();
            var gate = new GateEndpoint(url, login.TrustedCertificate);
            var listeners = new Session.Listeners
            {
                Queued = position => Queued?.Invoke(position),
                Notice = text => Notice?.Invoke(text),
                Refused = ReportRefusal,
                Called = call => handlers.GetValueOrDefault(call.Name)?.Invoke(call.Args),
                Interrupted = cause => Interrupted?.Invoke(cause),
                Resumed = () => Resumed?.Invoke(),
                Closed = cause => Closed?.Invoke(cause),
            };
            session = new Session(login, hello => dial(gate, hello), world, callbacks, listeners);
            return session.LoggedIn;
        }

        /// <summary>
        /// Applies the messages that have arrived, and runs the callbacks. Call it in each turn of the game's loop; it never
        /// blocks. If a callback throws, Poll finishes its work and then rethrows that exception.
        /// </summary>
        public void Poll()
        {
            if (isPolling) throw new InvalidOperationException("Poll was called from one of its own callbacks.");

            isPolling = true;
            try
            {
                session?.Poll(now());
            }
            finally
            {
                isPolling = false;
            }
            callbacks.Rethrow();
        }

        /// <summary>
        /// Calls the player, or else the account. The task ends with the reply, a <see cref="RefusalException"/> or a
        /// <see cref="ClosedException"/>, whose <c>Outcome</c> says whether the call ran. A call that cannot be sent throws
        /// one of those at once.
        /// </summary>
        /// <param name="call">A type from <c>cellmesh codegen</c>. Arguments that the server's game lacks are left out.</param>
        /// <param name="timeout">Without one, the call times out after 30 s of being connected.</param>
        public Task<TReply> Call<TReply>(ICall<TReply> call, TimeSpan? timeout = null) =>
            CallForReply(call.Name, call.ToValue(), UnknownNames.Omit, call.ReadReply, timeout);

        /// <summary>
        /// Makes a call without a generated type. The arguments are a <see cref="Value.Map"/> by name, and a name that the
        /// server's game lacks is refused.
        /// </summary>
        public Task<Value> Call(string name, Value args, TimeSpan? timeout = null) =>
            CallForReply(name, args, UnknownNames.Refuse, reply => reply, timeout);

        /// <summary>Makes a call and asks for no reply. The server's refusal comes as <see cref="Refused"/>.</summary>
        public void Send<TReply>(ICall<TReply> call) =>
            RequireSession().Call(call.Name, call.ToValue(), UnknownNames.Omit, null, now());

        /// <summary>Makes a call without a generated type, and asks for no reply.</summary>
        public void Send(string name, Value args) => RequireSession().Call(name, args, UnknownNames.Refuse, null, now());

        /// <summary>Handles a call from the server, until the result is disposed of. A call with no handler is dropped.</summary>
        public IDisposable Handle(string name, Action<Value> handler)
        {
            handlers[name] = handlers.GetValueOrDefault(name) + handler;
            return new Subscription(() => handlers[name] -= handler);
        }

        /// <summary>Leaves for good. <see cref="Closed"/> comes when the gate has heard that, or after two seconds.</summary>
        public void LogOut() => session?.Connection.LogOut(now());

        /// <summary>
        /// Fails the pending tasks, and drops the connection unless it is logging out. Without a logout, the game keeps the
        /// player for its reconnect window.
        /// </summary>
        public void Dispose() => session?.Dispose(now());

        /// <summary>Sends a call of a generated type, and returns its number.</summary>
        internal ulong SendInput(string name, Value args) => RequireSession().Call(name, args, UnknownNames.Omit, null, now());

        private Session RequireSession() =>
            session ?? throw new InvalidOperationException("Wait for Connect before making a call.");

        private Task<TReply> CallForReply<TReply>(
            string name, Value args, UnknownNames unknownNames, Func<Value, TReply> read, TimeSpan? timeout)
        {
            var result = new TaskCompletionSource<TReply>();

            void Resolve(Value reply)
            {
                try
                {
                    result.TrySetResult(read(reply));
                }
                catch (Exception error)
                {
                    // The session has already forgotten this call, so no timeout would end its task.
                    result.TrySetException(error);
                }
            }

            var waiter = new Waiter(Resolve, error => result.TrySetException(error), timeout, now());
            RequireSession().Call(name, args, unknownNames, waiter, now());
            return result.Task;
        }

        /// <summary>A call that asked for no reply has no task to fail, and its refusal must not pass unnoticed.</summary>
        private void ReportRefusal(RefusalException refusal)
        {
            const string Warning = "Cellmesh: a Send was refused, and nothing listens to Refused";
            if (Refused is not null) Refused(refusal);
            else Console.Error.WriteLine($"{Warning}: {refusal.Code}: {refusal.Message}");
        }

        private Action<Replica>? ListenersOf(ReplicaEvent replicaEvent) => replicaEvent switch
        {
            ReplicaEvent.Ready => Ready,
            ReplicaEvent.Entered => Entered,
            ReplicaEvent.Left => Left,
            ReplicaEvent.WatchStarted => WatchStarted,
            _ => WatchEnded,
        };

        private sealed class Subscription : IDisposable
        {
            private Action? undo;

            public Subscription(Action undo) => this.undo = undo;

            public void Dispose()
            {
                undo?.Invoke();
                undo = null;
            }
        }
    }
}
