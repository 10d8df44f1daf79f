#nullable enable

namespace Cellmesh.Wire
{
    using System;
    using System.Collections.Generic;

    internal enum Part { Base = 1, Cell, Avatar, Watched }

    /// <summary>What a ping tells the server. It is never changed, because the thread that pings reads it.</summary>
    internal sealed class Receipt
    {
        public static readonly Receipt BeforeWelcome = new Receipt(Array.Empty<(Part, EntityId, ulong)>(), 0, false);
        public readonly IReadOnlyList<(Part Part, EntityId Entity, ulong Event)> Acks;
        public readonly uint Turn;
        public readonly bool Welcomed;

        public Receipt(IReadOnlyList<(Part, EntityId, ulong)> acks, uint turn, bool welcomed) =>
            (Acks, Turn, Welcomed) = (acks, turn, welcomed);
    }

    internal static class ClientMessage
    {
        public const int BytesMax = 64 << 10;
        private const uint Version = 1;

        public static byte[] Hello(Login login) =>
            Wrap(1, Greeting(login).String(3, login.GuestToken).String(4, login.Name).String(6, login.IdToken));

        public static byte[] Resume(Login login, byte[] token, uint attempt, Control? control)
        {
            var last = control is null ? null
                : new ProtoWriter().Number(1, control.Turn).Bytes(2, control.Entity.ToBytes()).Number(3, control.Stamp);
            var resume = new ProtoWriter().Bytes(1, token).Number(2, attempt).Message(3, last);
            return Wrap(1, Greeting(login).String(4, login.Name).Message(5, resume));
        }

        public static byte[] Call(Part part, ulong number, string name, byte[] args, bool wantsReply, uint turn) =>
            Wrap(2, new ProtoWriter().Number(1, (ulong)part).Number(2, number).String(3, name).Bytes(4, args)
                .Bool(5, wantsReply).Number(6, turn));

        public static byte[] Ping(ulong nonce, Receipt receipt)
        {
            var ping = new ProtoWriter().Number(1, nonce);
            foreach (var (part, entity, number) in receipt.Acks)
            {
                var watched = part == Part.Watched ? entity.ToBytes() : null;
                ping.Message(2, new ProtoWriter().Number(1, (ulong)part).Bytes(2, watched).Number(3, number));
            }
            return Wrap(3, ping.Number(3, receipt.Turn).Bool(4, receipt.Welcomed));
        }

        public static byte[] Logout() => Wrap(4, new ProtoWriter());

        private static ProtoWriter Greeting(Login login) =>
            new ProtoWriter().Number(1, Version).Bool(2, login.ResumeFor > TimeSpan.Zero);

        private static byte[] Wrap(int field, ProtoWriter body) => new ProtoWriter().Message(field, body).ToArray();
    }
}
