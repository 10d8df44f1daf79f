#nullable enable

namespace Cellmesh.State
{
    using System;
    using System.IO;
    using System.Linq;
    using System.Threading.Tasks;
    using Cellmesh.Net;
    using Cellmesh.Wire;

    /// <summary>Gives each message to the part of the client that it concerns. It has no socket, thread or clock.</summary>
    internal sealed class Session
    {
        public readonly Link Link;
        public readonly ServerClock Clock = new ServerClock();
        private readonly TaskCompletionSource<bool> loggedIn = new TaskCompletionSource<bool>();
        private readonly Tally tally = new Tally();
        private readonly Calls calls;
        private readonly World world;
        private readonly Callbacks callbacks;
        private readonly Listeners listeners;
        private bool isOver;

        public Session(Login login, Func<byte[], IConnection> dial, World world, Callbacks callbacks, Listeners listeners)
        {
            (this.world, this.callbacks, this.listeners, calls) = (world, callbacks, listeners, new Calls(login.CallsPerSecond));
            Link = new Link(login, dial, cause => Tell(listeners.Interrupted, cause));
        }

        public Task LoggedIn => loggedIn.Task;
        public bool IsWelcomed { get; private set; }
        public string? GuestToken { get; private set; }

        public void Poll(long nowMicros)
        {
            if (isOver) return;
            Link.Collect();
            while (TakeNext(nowMicros)) callbacks.Run();
            world.Advance(nowMicros);
            Link.Maintain(nowMicros);
            foreach (var waiter in calls.Overdue(nowMicros))
            {
                Tell(waiter.Fail, new RefusalException("timeout", "The call was not answered in time."));
            }
            if (Link.End is ClosedException cause) End(cause);
            callbacks.Run();
        }

        public void Call(string name, Value args, Waiter? waiter, long nowMicros)
        {
            if (Link.NoMoreCalls is ClosedException cause) throw new ClosedException(cause.Code, cause.Message, cause);
            if (world.Account is null && world.Player is null)
            {
                throw new InvalidOperationException("Wait for Connect before making a call.");
            }
            var part = world.PartFor(name)
                ?? throw (world.Player is null
                    ? NotInControl()
                    : new RefusalException("unknown_call", $"The player has no exposed call {name}."));
            Link.Send(calls.Begin(part, Link.Turn, name, args, waiter, nowMicros));
        }

        private static RefusalException NotInControl() =>
            new RefusalException("not_in_control", "The game has handed the client to another entity.");

        private bool TakeNext(long nowMicros)
        {
            try
            {
                if (!Link.Next(nowMicros, out var message, out var arrivalMicros)) return false;
                switch (message)
                {
                    case Welcome welcome: Take(welcome, arrivalMicros, nowMicros); break;
                    case Control control: Take(control); break;
                    case Frame { Part: >= Part.Base and <= Part.Watched } frame: Take(frame, arrivalMicros); break;
                    case Pong pong: Clock.TakePong(pong.ServerMicros, (long)pong.Nonce, arrivalMicros); break;
                    case Queued queued: Tell(listeners.Queued, (int)queued.Position); break;
                    case Notice notice: Tell(listeners.Notice, notice.Text); break;
                }
                return true;
            }
            catch (InvalidDataException error)
            {
                callbacks.Discard();
                Link.Stop(Link.BadMessage(error));
                return false;
            }
        }

        private void Take(Welcome welcome, long arrivalMicros, long nowMicros)
        {
            Clock.TakeWelcome(welcome.ServerMicros, arrivalMicros);
            // Before any callback runs, for its calls must come after these.
            foreach (var call in calls.Resend(nowMicros)) Link.Send(call);
            if (IsWelcomed) callbacks.Add(listeners.Resumed);
            else if (welcome.GuestToken.Length > 0) GuestToken = welcome.GuestToken;
            IsWelcomed = true;
            world.Welcome(welcome.Entity);
            Acknowledge();
        }

        private void Take(Control control)
        {
            tally.HandOver();
            foreach (var waiter in calls.Abandon(Part.Avatar).Concat(calls.Abandon(Part.Cell))) Tell(waiter.Fail, NotInControl());
            world.HandOver(control.Entity);
            Acknowledge();
        }

        private void Take(Frame frame, long arrivalMicros)
        {
            world.Apply(frame, arrivalMicros);
            if (!LoggedIn.IsCompleted && world.Account is not null) callbacks.Add(() => loggedIn.TrySetResult(true));
            calls.Confirm(frame.Part, frame.LastCall);
            foreach (var body in tally.Take(frame))
            {
                if (body is ServerCall call) Tell(listeners.Called, call);
                else if (body is Reply reply) Take(reply, calls.Settle(frame.Part, reply.Number));
            }
            if (frame.Events.Count > 0 || frame.Reset || frame.EndsWatch) Acknowledge();
        }

        private void Take(Reply reply, Waiter? waiter)
        {
            if (reply.Refusal is not null) Tell(waiter?.Fail ?? listeners.Refused, reply.Refusal);
            else if (waiter is not null) Tell(waiter.Answer, reply.Value ?? Value.Nil);
        }

        private void End(ClosedException cause)
        {
            isOver = true;
            callbacks.Add(() => loggedIn.TrySetException(cause));
            foreach (var waiter in new[] { Part.Base, Part.Avatar, Part.Cell }.SelectMany(calls.Abandon)) Tell(waiter.Fail, cause);
            Tell(listeners.Closed, cause);
        }

        private void Acknowledge() => Link.Acknowledge(tally.Acks(world.Watched));

        private void Tell<T>(Action<T> listener, T news) => callbacks.Add(() => listener(news));

        internal struct Listeners
        {
            public Action<int> Queued;
            public Action<string> Notice;
            public Action<RefusalException> Refused;
            public Action<ServerCall> Called;
            public Action<ClosedException> Interrupted;
            public Action Resumed;
            public Action<ClosedException> Closed;
        }
    }
}
