#nullable enable

namespace Cellmesh.Wire
{
    using System;

    /// <summary>Encodes each message that a client sends.</summary>
    internal static class ClientMessage
    {
        public static byte[] Hello(Login login)
        {
            var hello = StartHello(login)
                .String(HelloFields.GuestToken, login.GuestToken)
                .String(HelloFields.Name, login.Name)
                .String(HelloFields.IdToken, login.IdToken);
            return Wrap(ClientMessageFields.Hello, hello);
        }

        public static byte[] Resume(Login login, byte[] token, uint attempt, Control? control)
        {
            var resume = new ProtoWriter()
                .Bytes(ResumeFields.Token, token)
                .Number(ResumeFields.Attempt, attempt);
            if (control is not null) resume.Message(ResumeFields.Control, Encode(control));

            var hello = StartHello(login)
                .String(HelloFields.Name, login.Name)
                .Message(HelloFields.Resume, resume);
            return Wrap(ClientMessageFields.Hello, hello);
        }

        public static byte[] Call(Part part, ulong number, string name, byte[] args, bool wantsReply, uint turn, ulong drawnTick)
        {
            var call = new ProtoWriter()
                .Number(CallFields.Part, (ulong)part)
                .Number(CallFields.Number, number)
                .String(CallFields.Name, name)
                .Bytes(CallFields.Args, args)
                .Bool(CallFields.WantsReply, wantsReply)
                .Number(CallFields.Turn, turn)
                .Number(CallFields.DrawnTick, drawnTick);
            return Wrap(ClientMessageFields.Call, call);
        }

        public static byte[] Ping(ulong nonce, AckState ackState)
        {
            var ping = new ProtoWriter().Number(PingFields.Nonce, nonce);
            foreach (var ack in ackState.Acks) ping.Message(PingFields.Acks, Encode(ack));
            ping.Number(PingFields.Turn, ackState.Turn);
            ping.Bool(PingFields.Welcomed, ackState.Welcomed);
            return Wrap(ClientMessageFields.Ping, ping);
        }

        public static byte[] Logout() => Wrap(ClientMessageFields.Logout, new ProtoWriter());

        private static ProtoWriter StartHello(Login login)
        {
            ulong capabilities = Capability.SkipTicks;
            if (login.ResumeFor > TimeSpan.Zero) capabilities |= Capability.Resume;

            return new ProtoWriter()
                .Number(HelloFields.Version, ProtocolVersion.Current)
                .Number(HelloFields.Capabilities, capabilities);
        }

        private static ProtoWriter Encode(Control control) => new ProtoWriter()
            .Number(ControlFields.Turn, control.Turn)
            .Bytes(ControlFields.Entity, control.Entity.ToBytes())
            .Number(ControlFields.Stamp, control.Stamp);

        private static ProtoWriter Encode(Ack ack) => new ProtoWriter()
            .Number(AckFields.Part, (ulong)ack.Part)
            .Bytes(AckFields.Entity, ack.Part == Part.Watched ? ack.Entity.ToBytes() : null)
            .Number(AckFields.Event, ack.Event);

        private static byte[] Wrap(int field, ProtoWriter body) => new ProtoWriter().Message(field, body).ToArray();
    }
}
