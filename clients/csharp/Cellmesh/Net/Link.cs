#nullable enable

namespace Cellmesh.Net
{
    using System;
    using System.Collections.Generic;
    using System.IO;
    using Cellmesh.Wire;

    /// <summary>One session's way to the game, over one connection after another. It ends once, with a cause.</summary>
    internal sealed class Link
    {
        private const long DelayMicrosFirst = 50_000;
        private const long DelayMicrosMax = 1_000_000;
        private const long LogoutMicrosMax = 2_000_000;
        private readonly Queue<(byte[] Bytes, long ArrivalMicros)> taken = new Queue<(byte[], long)>();

        /// <summary>Mono seeds by the time, which all the clients of a dead gate have in common.</summary>
        private readonly Random chance = new Random(Guid.NewGuid().GetHashCode());
        private readonly Login login;
        private readonly Func<byte[], IConnection> dial;
        private readonly Action<ClosedException> interrupted;
        private IConnection? connection;
        private ClosedException? loss;
        private byte[] token = Array.Empty<byte>();
        private Control? control;
        private IReadOnlyList<(Part, EntityId, ulong)> acks = Array.Empty<(Part, EntityId, ulong)>();
        private uint attempt;
        private (long SinceMicros, long DelayMicros, long RetryAtMicros)? away;
        private long? leaveByMicros;

        public Link(Login login, Func<byte[], IConnection> dial, Action<ClosedException> interrupted)
        {
            (this.login, this.dial, this.interrupted) = (login, dial, interrupted);
            connection = dial(ClientMessage.Hello(login));
        }

        /// <summary>Whether the game has welcomed the present connection.</summary>
        public bool IsConnected { get; private set; }
        public ClosedException? End { get; private set; }
        public ClosedException? NoMoreCalls => End ?? (leaveByMicros is null ? null : ByClient());
        public uint Turn => control?.Turn ?? 0;

        public static ClosedException BadMessage(InvalidDataException error) =>
            new ClosedException("bad_message", $"The server sent a bad message: {error.Message}.", error);

        public static ClosedException ByClient() => new ClosedException("closed", "The client has ended the session.");

        /// <summary>Takes what has come so far and no more, so that a poll ends however fast messages come.</summary>
        public void Collect() => loss = connection?.Take(taken);

        public bool Next(long nowMicros, out ServerMessage? message, out long arrivalMicros)
        {
            (message, arrivalMicros) = (null, 0);
            if (!taken.TryDequeue(out var next)) return false;
            (message, arrivalMicros) = (ServerMessage.Read(next.Bytes), next.ArrivalMicros);
            switch (message)
            {
                case Welcome when IsConnected: throw new InvalidDataException("it is a second welcome");
                case Frame or Control when !IsConnected: throw new InvalidDataException("it came before the welcome");
                case Welcome welcome: (token, away, IsConnected) = (welcome.ResumeToken, null, true); break;
                case Control handover: control = handover; break;
                case Close close: Lose(new ClosedException(close.Code, close.Reason), nowMicros); break;
            }
            return true;
        }

        /// <summary>After the messages, for a connection's last words count.</summary>
        public void Maintain(long nowMicros)
        {
            if (End is not null) return;
            if (loss is not null) Lose(loss, nowMicros);
            else if (nowMicros >= leaveByMicros) Stop();
            else if (connection is null && nowMicros >= away?.RetryAtMicros) Redial();
        }

        /// <summary>Dropped while away: the caller keeps it for the next welcome.</summary>
        public void Send(byte[] message)
        {
            if (IsConnected) connection?.Send(message);
        }

        public void Acknowledge(IReadOnlyList<(Part, EntityId, ulong)> acks)
        {
            this.acks = acks;
            connection?.Acknowledge(new Receipt(acks, Turn, IsConnected));
        }

        /// <summary>It lets the gate hang up, because closing a socket with unread input could destroy the logout on its way.</summary>
        public void LogOut(long nowMicros)
        {
            if (leaveByMicros is not null) return;
            leaveByMicros = nowMicros + LogoutMicrosMax;
            if (IsConnected) Send(ClientMessage.Logout());
            else Stop();
        }

        /// <summary>A logout that is under way ends the connection by itself, and must not be cut short.</summary>
        public void Drop()
        {
            if (leaveByMicros is null) Stop();
        }

        public void Stop(ClosedException? cause = null)
        {
            End ??= cause ?? ByClient();
            HangUp();
        }

        private void Redial()
        {
            connection = dial(ClientMessage.Resume(login, token, ++attempt, control));
            Acknowledge(acks);
        }

        private void Lose(ClosedException cause, long nowMicros)
        {
            var (since, delay, _) = away ?? (nowMicros, DelayMicrosFirst, 0);
            var mayPass = cause.Code is "unreachable" or "connection_lost" or "not_polled" or "shutting_down" or "unavailable" or "timeout";
            if (leaveByMicros is not null || !mayPass || token.Length == 0 || nowMicros - since >= login.ResumeFor.Ticks / 10)
            {
                Stop(leaveByMicros is null ? cause : null);
                return;
            }
            if (IsConnected) interrupted(cause);
            HangUp();
            // By chance, so that the clients of a dead gate do not all come back at once.
            away = (since, Math.Min(delay * 2, DelayMicrosMax), nowMicros + (long)(delay * (1 - chance.NextDouble() / 2)));
        }

        private void HangUp()
        {
            connection?.Dispose();
            (connection, loss, IsConnected) = (null, null, false);
            taken.Clear();
        }
    }
}
